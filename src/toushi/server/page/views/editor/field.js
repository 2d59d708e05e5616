// Where a translation is typed. A copy of its text lies behind it, to colour the marks and give it its height.

import { element, fill } from "../../dom.js";
import { run } from "../../run.js";
import { Guard } from "./guard.js";
import { findMarks, highlightMarks } from "./marks.js";

const fields = new WeakMap(); // by their <textarea>
document.addEventListener("selectionchange", () => fields.get(document.activeElement)?.followCaret());

export class Field {
  isComposing = false; // an input method is at work, and must be left alone
  #source;
  #guard;
  #onCaret;
  #backdrop = element("div", { class: "text", dir: "auto", "aria-hidden": "true" });

  /** `onChange` is called after the visitor has changed the text, and `onCaret` after the caret has moved. */
  constructor(source, label, { onChange, onCaret }) {
    this.#source = source;
    this.#onCaret = onCaret;
    this.input = element("textarea", {
      rows: 1, dir: "auto", enterkeyhint: "next", autocomplete: "off", "aria-label": label, oninput: onChange,
      oncompositionstart: () => (this.isComposing = true),
      oncompositionend: () => {
        this.isComposing = false;
        onChange();
      },
    });
    this.#guard = new Guard(this.input, () => findMarks(this.input.value, source).filter(({ text }) => source.includes(text)));
    this.view = element("div", { class: "field", lang: run.languages[1] }, this.#backdrop, this.input);
    fields.set(this.input, this);
  }

  /** The text before the caret, or null if some text is selected. */
  get typedStart() {
    const { value, selectionStart, selectionEnd } = this.input;
    return selectionStart === selectionEnd ? value.slice(0, selectionStart) : null;
  }

  get isCaretAtEnd() {
    return this.typedStart === this.input.value;
  }

  /** `ghost` is shown in grey after the text. */
  show(text, ghost = "") {
    if (this.input.value !== text && !this.isComposing) this.input.value = text;
    // A last line break takes up no line unless something follows it.
    fill(this.#backdrop, highlightMarks(this.input.value, this.#source), element("span", { class: "ghost" }, ghost), "\u200b");
  }

  followCaret() {
    if (this.isComposing) return;
    this.#guard.fixSelection();
    this.#onCaret();
  }

  /** Put text in place of a range, which is the selection unless it is given. Ctrl+Z undoes it. */
  replace(text, start = this.input.selectionStart, end = this.input.selectionEnd) {
    this.input.focus();
    this.input.setSelectionRange(start, end);
    document.execCommand("insertText", false, text);
  }

  replaceAll(text) {
    this.replace(text, 0, this.input.value.length);
  }

  /** Insert a mark. A pair of tags goes around the selection, and no mark replaces any text. */
  insertMark(mark, missingMarks) {
    const { value, selectionStart, selectionEnd } = this.input;
    const selected = value.slice(selectionStart, selectionEnd);
    const closing = mark.replace(/^<g/, "</g");
    const goesAround = selected && closing !== mark && missingMarks.includes(closing);
    this.replace(goesAround ? mark + selected + closing : selected + mark);
  }
}
