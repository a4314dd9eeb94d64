// What a tile shows besides its answer: a trend, or a table model's scores. It is read slowly, one model at a time.
import { get } from "../../lib/api.js";
import { every, isAbandoned } from "../../lib/visit.js";
import { historyOf } from "../model/history.js";

const RENEW_SECONDS = 30;
const KEPT_SECONDS = 4 * RENEW_SECONDS;

async function read({ model: name, task, version }) {
  if (task === "table") return { scores: (await get(`v1/models/${name}/versions/${version}`)).scores };
  return { rows: await historyOf({ name, task }, 24, 100) };
}

/** `want(answers)` says which tiles are shown, and `of(answer)` gives what is known. `onNews` follows each read. */
export function backgrounds(onNews) {
  const known = new Map();
  const keyOf = ({ model, version }) => `${model}/${version}`;
  const ageOf = (answer) => (Date.now() - (known.get(keyOf(answer))?.read ?? 0)) / 1000;
  let wanted = [];

  async function renew() {
    for (const answer of wanted.filter((each) => ageOf(each) > RENEW_SECONDS)) {
      // A tile does without its trend, and the answer itself says what is wrong.
      const found = await read(answer).catch((error) => (isAbandoned(error) ? Promise.reject(error) : {}));
      known.set(keyOf(answer), { ...found, read: Date.now() });
      onNews();
    }
  }

  const renewNow = every(RENEW_SECONDS, renew, () => null);
  return {
    of: (answer) => (ageOf(answer) < KEPT_SECONDS ? known.get(keyOf(answer)) : {}),
    want(answers) {
      wanted = answers;
      if (answers.some((each) => ageOf(each) > RENEW_SECONDS)) renewNow();
    },
  };
}
