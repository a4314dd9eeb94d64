// Which columns a fleet predicts: those that are ticked, or those that fit a pattern.
import { fill, h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { choices, field, following, input, offer, select } from "../../lib/forms.js";
import { columnOptions, numberColumns } from "../dataset/tables.js";

const NAMED = 12;

/** In a pattern, `*` is any text and `?` any one character. One that is a column's name fits only that. */
function fitting(patterns, names) {
  const fits = (pattern) => {
    if (names.includes(pattern)) return (name) => name === pattern;
    const source = pattern
      .replace(/[\\^$.+()[\]{}|/]/g, "\\$&")
      .replaceAll("?", ".")
      .replace(/\*+/g, ".*");
    const expression = new RegExp(`^${source}$`, "su");
    return (name) => expression.test(name);
  };
  const tests = patterns.map(fits);
  return names.filter((name) => tests.some((test) => test(name)));
}

/** `read()` gives what to ask for, and `columns()` the columns that this names now. */
export function targetsChooser(dataset, earlier = []) {
  const numbers = numberColumns(dataset).filter(({ name }) => name !== dataset.key_column);
  const names = numbers.map(({ name }) => name);
  const wasTicked = earlier.length > 0 && earlier.every((name) => names.includes(name));
  const way = select(Object.entries({ pattern: "A pattern of names", ticked: "Ticking them" }), wasTicked && "ticked");
  const pattern = input({ required: true, placeholder: "site-*", value: !wasTicked && earlier.join("; ") });
  const [boxes, found] = [
    choices("Targets", columnOptions(numbers), fitting(earlier, names)),
    h("p", { role: "status" }),
  ];
  const typing = field(
    "Pattern",
    pattern,
    "* is any text. Part several with “;”. New columns that fit join by themselves.",
  );

  const read = () => (way.value === "ticked" ? boxes.ticked() : (pattern.value.match(/[^;\s]([^;]*[^;\s])?/g) ?? []));
  const columns = () => fitting(read(), names);

  following([way, pattern, boxes], () => {
    offer(way.value === "pattern", typing);
    offer(way.value === "ticked", boxes);
    const chosen = columns();
    const some = chosen.slice(0, NAMED).join(", ") + (chosen.length > NAMED ? ", …" : "");
    fill(found, read().length > 0 && [h("strong", count(chosen.length, "member")), some && `: ${some}`]);
  });
  return { fields: [field("Choose the targets by", way), typing], list: [boxes, found], read, columns };
}
