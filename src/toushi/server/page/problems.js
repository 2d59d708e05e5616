// Tell the visitor what went wrong, in a bar that stays in sight wherever the page is scrolled.

import { button, element, fill } from "./dom.js";
import { say } from "./words.js";

const bar = document.getElementById("problem");

/** An error with a Phrase that is fit for a visitor. `status` is that of the server's refusal. */
export class Problem extends Error {
  constructor(phrase, status) {
    super(String(phrase));
    this.phrase = phrase;
    this.status = status;
  }
}

export function showProblem(error) {
  const isExpected = error instanceof Problem;
  if (!isExpected) reportError(error); // a bug of the page, whose details belong in the console
  const phrase = isExpected ? error.phrase : say("problem.page_failed");
  fill(bar, element("p", {}, phrase), button(say("page.close"), hideProblem));
  bar.hidden = false;
}

export function hideProblem() {
  bar.hidden = true;
}
