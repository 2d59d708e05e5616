// Copy a result.

import { button, element, fill } from "./dom.js";
import { Problem, showProblem } from "./problems.js";
import { say } from "./words.js";

/** Return a button that copies what `getText` returns. */
export function copyButton(getText, label = say("page.copy")) {
  const copy = async () => {
    await copyText(getText());
    fill(made, say("page.copied"));
    setTimeout(() => fill(made, label), 1500);
  };
  const made = button(label, () => copy().catch(showProblem), { class: "copy" });
  return made;
}

/** Copy a text, or throw a Problem. */
export async function copyText(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that another computer serves over HTTP has no clipboard.
    if (!copyBySelection(text)) throw new Problem(say("problem.cannot_copy"));
  }
}

function copyBySelection(text) {
  const focused = document.activeElement;
  const field = element("textarea", { class: "unseen", readonly: true }, text);
  document.body.append(field);
  field.select();
  const isCopied = document.execCommand("copy");
  field.remove();
  focused?.focus({ preventScroll: true });
  return isCopied;
}
