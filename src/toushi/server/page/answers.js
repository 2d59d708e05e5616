// One answer of /predict, drawn as suits its shape: a text, a tag for each word, or a forecast.

import { copyButton } from "./clipboard.js";
import { element, fill, table } from "./dom.js";
import { forecastView } from "./forecast.js";
import { nameFile } from "./inputs.js";
import { inspectButton } from "./inspector.js";
import { fromServer, say } from "./words.js";

export const DOUBTFUL = 0.4; // a confidence or a probability under this is marked
const SPACE = /[\p{White_Space}\x1c-\x1f]+/u; // as the server splits words

export function answerView(input, options, output, details) {
  const confidence = details.confidence ?? details.top?.[0]?.probability;
  const isDoubtful = confidence < DOUBTFUL || (confidence !== undefined && details.notices.length > 0);
  const view = element("section", { class: isDoubtful ? "answer doubtful" : "answer" });
  fill(view,
    input.file?.type.startsWith("image/") && element("img", { src: URL.createObjectURL(input.file), alt: "" }),
    element("p", { class: "text asked" }, input.text || input.file?.name),
    outputView(input, output, details),
    details.notices.map((notice) => element("p", { class: "notice" }, nameFile(fromServer(notice), input))),
    element("div", { class: "row remarks" },
      isDoubtful && element("b", {}, say("answer.doubtful")),
      details.confidence !== undefined && element("span", {}, say("answer.confidence", { share: formatPercent(confidence, 0) })),
      copyButton(() => textOf(output, details)),
      inspectButton(view, input, options)));
  return view;
}

/** Return an answer as plain text. */
export function textOf(output, details) {
  return typeof output === "string" ? output : details.text;
}

function outputView({ text }, output, details) {
  if (Array.isArray(output) && output[0]?.constructor === Object) return forecastView(output, details);
  const words = text?.split(SPACE).filter(Boolean);
  if (Array.isArray(output) && output.length === words?.length) return taggedView(words, output);
  const candidates = listCandidates(details);
  return [element("p", { class: "text output", dir: "auto" }, textOf(output, details)), candidates && table(candidates)];
}

function taggedView(words, tags) {
  const pairs = tags.map((tag, index) =>
    element("span", { class: tag === "O" && "outside" }, element("span", {}, words[index]), element("small", {}, tag)));
  return element("div", { class: "tagged" }, pairs);
}

function listCandidates({ n_best, top, probabilities }) {
  if (n_best) return n_best.map((one) => [one.output, one.score?.toFixed(3) ?? "-"]);
  if (top) return top.map((one) => [one.output, formatPercent(one.probability)]);
  if (!probabilities) return null;
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, 5);
  return likeliest.map(([label, probability]) => [label, formatPercent(probability)]);
}

function formatPercent(share, digits = 1) {
  return `${(100 * share).toFixed(digits)}%`;
}
