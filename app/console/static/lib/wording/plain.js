// The service writes for programmers. This turns its sentences into ones for the person at the screen.
import { duration } from "../format.js";
import { TERMS } from "./data.js";

const FOR_PROGRAMS = /\b(GET|POST|PUT|PATCH|DELETE)\b|\/v1\/|\/docs\b|\{"|\bcurl\b|\bformat=/;
// A full stop inside a quoted name ends no sentence.
const SENTENCES = /(?:(?<!\w)'[^']*'(?!\w)|[^])+?(?:[.?!](?=\s+[A-Z`'"])|$)/g;
const QUOTED_OR_SECONDS = /(?<!\w)'[^']*'(?!\w)|(?<![\w.])(\d[\d,]*(?:\.\d+)?(?:e\+\d+)?) s\b/g;

export const sentences = (text) => (text.match(SENTENCES) ?? []).map((sentence) => sentence.trim());

/** The label that the console gives to a field of the API. */
export const term = (name) => TERMS[name] ?? name.replace(/_seconds$/, "").replaceAll("_", " ");

/** Leaves out what only a program could do, names fields by their labels, and gives seconds as durations. */
export function plain(text) {
  return sentences(text)
    .filter((sentence) => !FOR_PROGRAMS.test(sentence))
    .join(" ")
    .replace(QUOTED_OR_SECONDS, (found, seconds) => (seconds ? duration(Number(seconds.replaceAll(",", ""))) : found))
    .replace(/`([a-z_]+)`/g, (_, name) => `“${term(name)}”`);
}
