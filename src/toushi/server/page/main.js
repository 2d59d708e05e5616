// The server's page. The browser loads these modules as they are, with no build step.
//
//   views/           a view for each kind of run; views/index.js says how to add one
//   run.js           what the server says about its run
//   words.js         text in the visitor's language, from words.toml and from the server
//   dom.js           makes elements, in which a string is always text
//   requests.js      calls the server; a refusal becomes a Problem
//   problems.js      shows a Problem where the visitor can see it
//   job.js           work that takes time, with its status and its Cancel button
//   files.js         reads a chosen file, and saves a result
//   clipboard.js     copies a result
//   options.js       the fields for the options of `predict`
//   introduction.js  what the run does, and how well
//   inputs.js        sends texts or a file to /predict and /inspect
//   answers.js       one answer; forecast.js draws a forecast
//   inspector.js     "Look inside"; the inspector's page runs in frame.html

import { element, fill } from "./dom.js";
import { introductionView } from "./introduction.js";
import { run } from "./run.js";
import { chooseView } from "./views/index.js";
import { LANGUAGE_NAMES, language, say, setLanguage } from "./words.js";

function languageSwitch() {
  const choices = Object.entries(LANGUAGE_NAMES).map(([code, name]) =>
    element("option", { value: code, lang: code, selected: code === language }, name));
  const onchange = (event) => setLanguage(event.target.value);
  return element("select", { id: "language", "aria-label": say("page.language"), onchange }, choices);
}

document.querySelector("header").append(languageSwitch());
fill(document.querySelector("main"), introductionView(), chooseView(run)());
