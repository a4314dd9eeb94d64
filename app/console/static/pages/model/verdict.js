// A version's scores in plain words.
import { h } from "../../lib/dom.js";
import { count, percent, sentence, toScale, withUnit } from "../../lib/format.js";
import { notice } from "../../lib/parts.js";

const BASELINES = {
  mean: "Always guessing the mean",
  linear: "A plain linear fit",
  naive: "Repeating the last value",
  seasonal_naive: "Repeating the last season",
  hold_last: "Holding the last result",
};
const FEW_ROWS = 20;

export const baselineName = (name) => BASELINES[name] ?? sentence(name);

export function verdict({ scores, baselines, verdict: outcome }, unit) {
  const [name, best] = Object.entries(baselines).sort(([, a], [, b]) => a.rmse - b.rmse)[0];
  const write = (error) => withUnit(toScale(scores.rmse, 3)(error), unit);
  const gain = best.rmse ? 1 - scores.rmse / best.rmse : 0;
  const clear = outcome === "better";
  const rival = baselineName(name).toLowerCase();
  const headline = {
    better: `Its error is ${percent(gain)} lower than that of the best simple alternative.`,
    unproven: "It is not shown to be better than a simple alternative.",
    worse: "It does worse than a simple alternative.",
  }[outcome];
  return notice(
    clear ? "calm" : "uncertain",
    h("strong", headline),
    ` In ${count(scores.rows, "prediction")} on data that tuning never saw,`,
    ` it is typically off by ${write(scores.rmse)}; ${rival} is off by ${write(best.rmse)}.`,
    ` Its 90% interval held the true value ${percent(scores.coverage)} of the time.`,
    scores.rows < FEW_ROWS && " So few say little: watch it for a while before you rely on it.",
    !clear && " More history or other inputs may help.",
  );
}
