import { all } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number, withUnit } from "../lib/format.js";
import { live } from "../lib/live.js";
import { empty, heading, link, problem, reportIn } from "../lib/parts.js";
import { sparkline } from "../lib/sparkline.js";
import { every, showAgain } from "../lib/visit.js";
import { noData, uploadLink } from "./datasets.js";
import { healthBadge, presentReading, typicalError } from "./model/reading.js";
import { KINDS, subjectOf } from "./model/subject.js";
import { tuneLink } from "./tune.js";

async function trend(subject) {
  const { model, clock, unit } = subject;
  const table = model.task === "table";
  const rows = await subject.history(table ? 60 : 24, 100);
  if (!rows.length) return null;
  if (table) rows.sort((a, b) => a.value - b.value);
  const place = table ? (row) => rows.indexOf(row) : (row) => Date.parse(row.time);
  const span = table ? "Rows that it had not seen, lowest first" : `Since ${clock.show(rows[0].time).slice(0, 16)}`;
  const limit = model.limit != null && h("small", `Limit ${withUnit(number(model.limit), unit)}`);
  return [
    sparkline(`${model.target}, predicted and measured`, rows, place, model.limit),
    h("figcaption.spread", h("small", span), limit),
  ];
}

const title = ({ name }) => h("h2", link(`/models/${name}`, name));

const failed = (model, error) => h("article.card", title(model), problem(error));

async function tile(model) {
  const subject = await subjectOf(model);
  const about = h("small", `${model.target} · ${KINDS[model.task]} · version ${model.live}`);
  return h(
    "article.card.tile",
    { "aria-label": model.name },
    h("header", title(model), about),
    model.task === "table" ? typicalError(subject) : presentReading(subject),
    live(
      10,
      () => trend(subject),
    ),
    live(
      20,
      async () => healthBadge(subject, await subject.health()),
    ),
  );
}

export async function overviewPage() {
  const models = await all("v1/models");
  const failure = h(".stack");
  // A screen on a wall must follow promotions and new models by itself.
  async function watch() {
    if (JSON.stringify(await all("v1/models")) !== JSON.stringify(models)) showAgain();
  }
  every(10, watch, reportIn(failure));
  if (models.length) {
    const tiles = await Promise.all(models.map((model) => tile(model).catch((error) => failed(model, error))));
    return [heading("Overview", null, uploadLink(""), tuneLink()), failure, h(".tiles.wall", tiles)];
  }
  const next = empty("No model yet", "Your data is here. Choose what to predict from it.", tuneLink());
  return [heading("Overview"), failure, (await all("v1/datasets")).length ? next : noData()];
}
