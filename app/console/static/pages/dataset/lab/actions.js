// Entering, correcting, withdrawing and restoring a result. Each asks where it must, and says what it did.
import { now } from "../../../lib/api.js";
import { exact, listed, number, withUnit } from "../../../lib/format.js";
import { ask, field, input, instantInput, numberIn, numberInput } from "../../../lib/forms.js";
import { notice, toast } from "../../../lib/parts.js";
import { entryOf } from "../changes.js";
import { rangeInWords } from "../rules/values.js";
import { isAlike } from "./results.js";

const FEWEST_TO_JUDGE = 5;
const CLOCK_SLACK = 600_000;

/** Why a result may be a slip of the finger. */
function doubtsAbout({ time, value }, dataset, column) {
  const { min, max, missing } = dataset.columns.find(({ name }) => name === column) ?? {};
  const range = entryOf(dataset.ranges, column);
  const isOutside = range && (value < (range[0] ?? -Infinity) || value > (range[1] ?? Infinity));
  const reach = Math.max(max - min, Math.abs(max) / 2);
  const isWild = dataset.rows - missing >= FEWEST_TO_JUDGE && (value > max + reach || value < min - reach);
  return [
    isOutside && `Its sound range is ${rangeInWords(range)}, so models will take it for a fault.`,
    !isOutside && isWild && `So far ${column} has been between ${number(min)} and ${number(max)}.`,
    !dataset.utc_assumed && Date.parse(time) > now() + CLOCK_SLACK && "That time lies in the future.",
  ].filter(Boolean);
}

function reasonField() {
  const control = input({ maxlength: 500 });
  return [field("Reason (optional)", control, "It is kept in the record."), () => control.value.trim() || undefined];
}

/** `changed` is called after each change. */
export function actionsOn({ dataset, clock }, results, unit, changed) {
  const amount = ({ value }) => withUnit(exact(value), unit);
  const dated = (result) => `${amount(result)} of ${clock.show(result.time)}`;

  async function store(result, olds) {
    const verb = await results.store(result, olds);
    const gone = olds.filter((old) => dated(old) !== dated(result));
    const replaced = listed(
      gone.map((old) => (clock.show(old.time) === clock.show(result.time) ? amount : dated)(old)),
    );
    const fresh = `${amount(result)} for ${clock.show(result.time)}`;
    if (gone.length) toast(`Replaced ${replaced} with ${fresh}.`);
    else toast(verb === "Kept" ? `${fresh} was stored already. Nothing was changed.` : `${verb} ${fresh}.`);
    await changed();
  }

  /** Resolves to whether it was stored. `corrected` is the result that it takes the place of. */
  async function enter(result, corrected) {
    const present = (await results.at(result.time)).filter(({ id }) => id !== corrected?.id);
    const others = present.filter(({ value }) => !isAlike(value, result.value));
    const olds = corrected ? [corrected, ...present] : present;
    const doubts = doubtsAbout(result, dataset, results.column).map((doubt) => notice("uncertain", doubt));
    if (!others.length && !doubts.length) return store(result, olds).then(() => true);
    const [asking, reason] = others.length && !corrected ? reasonField() : [null, () => result.reason];
    const dialog = others.length
      ? { question: `Replace ${listed(others.map(dated))} with ${amount(result)}?`, yes: "Replace it" }
      : { question: `Is ${dated(result)} right?`, yes: "Save it", look: "" };
    return ask({ ...dialog, content: [...doubts, asking] }, () => store({ ...result, reason: reason() }, olds));
  }

  function correct(result) {
    const [time, value] = [instantInput(clock, result.time), numberInput({ value: result.value, required: true })];
    const [asking, reason] = reasonField();
    const content = [
      field("Corrected value", value, unit && `In ${unit}`),
      field("Corrected time", time, time.hint),
      asking,
    ];
    const save = () => enter({ time: time.instant(), value: numberIn(value), reason: reason() }, result);
    ask({ question: `Correct ${dated(result)}`, content, yes: "Save correction", look: "" }, save);
    value.select();
  }

  function withdraw(result) {
    const [asking, reason] = reasonField();
    const content = ["Models stop using it. It stays in the record, and can be restored.", asking];
    ask({ question: `Withdraw ${dated(result)}?`, content, yes: "Withdraw" }, async () => {
      await results.withdraw(result, reason());
      toast(`Withdrew ${dated(result)}. It is hidden until you restore it.`);
      await changed();
    });
  }

  async function restore(result) {
    const [[asking, reason], present] = [reasonField(), await results.at(result.time)];
    const beside = present.length > 0 && notice("uncertain", `That time also has ${listed(present.map(amount))}.`);
    const content = ["Models use it again.", beside, asking];
    ask({ question: `Restore ${dated(result)}?`, content, yes: "Restore", look: "" }, async () => {
      await results.restore(result, reason());
      toast(`Restored ${dated(result)}.`);
      await changed();
    });
  }

  return { enter, correct, withdraw, restore };
}
