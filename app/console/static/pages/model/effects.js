// Each input's part in a value, or in its move.
import { h } from "../../lib/dom.js";
import { titled, toScale } from "../../lib/format.js";
import { table } from "../../lib/parts.js";

export const byEffect = (parts) => Object.entries(parts).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));

/** Bars to the left and right of zero. `entries` are [name, effect], largest first. */
export function effects(label, entries, unit) {
  const largest = Math.abs(entries[0]?.[1]);
  const write = toScale(largest);

  function swing([, part]) {
    const share = 50 * (Math.abs(part) / largest || 0);
    const length = h(part < 0 ? "i.negative" : "i", {
      style: `width: ${share}%; margin-left: ${part < 0 ? 50 - share : 50}%`,
    });
    return h(
      ".bar.swing",
      h("span", length),
      h("span", `${part > 0 && write(part) !== write(0) ? "+" : ""}${write(part)}`),
    );
  }

  const columns = [
    ["Input", ([name]) => name, "words"],
    [titled("Effect", unit), swing, "wide number"],
  ];
  return table(label, columns, entries);
}
