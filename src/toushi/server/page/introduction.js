// What a first visit is told: what the run does, what to give it, and how good it is.

import { element, table } from "./dom.js";
import { run } from "./run.js";
import { Phrase, fromServer, hasWords, language, say } from "./words.js";

export function introductionView() {
  return element("section", { id: "introduction" }, element("p", {}, describePurpose()), scoresView(run.scores));
}

function describePurpose() {
  if (run.languages.length) {
    const [source, target] = run.languages.map(nameLanguage);
    return say("page.translates", { source, target });
  }
  const purpose = hasWords(`task.${run.task}`) ? say(`task.${run.task}`) : say("page.own_task", { task: run.task });
  return say("page.two_sentences", { first: purpose, second: fromServer(run.input_description) });
}

function nameLanguage(code) {
  return new Phrase(() => {
    try {
      return new Intl.DisplayNames(language, { type: "language" }).of(code.replaceAll("_", "-"));
    } catch {
      return code; // a data file may give any name
    }
  });
}

function scoresView(scores) {
  if (!scores) return null;
  const rows = scores.rows.map(([method, ...values]) => [fromServer(method), ...values]);
  // A model that a simple method beats must say so without being asked.
  return element("details", { id: "scores", open: scores.has_lost },
    element("summary", {}, say("page.how_good")),
    element("p", { id: "verdict", class: scores.has_lost && "notice" }, fromServer(scores.verdict)),
    table(rows, ["", ...scores.metrics.map(fromServer)]));
}
