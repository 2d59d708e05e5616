// Keep the marks in a <textarea> whole. The caret steps over a mark, and a key that would cut one
// selects it instead, so a second press deletes all of it.
//
// The field stays a plain <textarea>, so input methods, undo and phones work as they do anywhere.

// What a browser may take for one word, together with the mark beside it.
const WORD_AFTER_MARK = /^\w*[^\p{L}\p{N}]*$/u;
const WORD_BEFORE_MARK = /^[^\p{L}\p{N}]*\w*$/u;

export class Guard {
  #field;
  #listMarks;
  #lastCaret = 0;

  /** `listMarks` returns the marks that the field has now. */
  constructor(field, listMarks) {
    this.#field = field;
    this.#listMarks = listMarks;
    field.addEventListener("beforeinput", (event) => event.isComposing || this.#checkInput(event));
    // The browser reports a moved caret later, and a quick key can come first.
    field.addEventListener("keydown", (event) => event.isComposing || this.fixSelection());
  }

  /** Move each end of the selection out of any mark. */
  fixSelection() {
    const { selectionStart: start, selectionEnd: end, selectionDirection: direction } = this.#field;
    const [anchor, caret] = direction === "backward" ? [end, start] : [start, end];
    const marks = this.#listMarks();
    const findMarkAround = (place) => marks.find((mark) => mark.start < place && place < mark.end);
    const newCaret = this.#chooseSide(findMarkAround(caret), caret);
    const newAnchor = anchor === caret ? newCaret : (findMarkAround(anchor)?.[anchor < caret ? "start" : "end"] ?? anchor);
    this.#lastCaret = newCaret;
    if (newAnchor === anchor && newCaret === caret) return;
    this.#field.setSelectionRange(Math.min(newAnchor, newCaret), Math.max(newAnchor, newCaret), newCaret < newAnchor ? "backward" : "forward");
  }

  // A caret that has come from one side goes on to the other. After a click, the nearer one wins.
  #chooseSide(mark, caret) {
    if (!mark) return caret;
    if (this.#lastCaret === mark.start) return mark.end;
    if (this.#lastCaret === mark.end) return mark.start;
    return caret - mark.start < mark.end - caret ? mark.start : mark.end;
  }

  #checkInput(event) {
    this.fixSelection();
    const { value, selectionStart: caret, selectionEnd } = this.#field;
    const [, unit, direction] = event.inputType.match(/^delete(Content|Word)(Backward|Forward)$/) ?? [];
    if (!unit || caret !== selectionEnd) return;
    const marks = this.#listMarks();
    const isBackward = direction === "Backward";
    const mark = isBackward ? marks.findLast(({ end }) => end <= caret) : marks.find(({ start }) => start >= caret);
    if (!mark) return;
    const [from, to] = isBackward ? [mark.end, caret] : [caret, mark.start];
    if (from === to) {
      event.preventDefault();
      this.#field.setSelectionRange(mark.start, mark.end);
    } else if (unit === "Word" && (isBackward ? WORD_AFTER_MARK : WORD_BEFORE_MARK).test(value.slice(from, to))) {
      this.#field.setSelectionRange(from, to); // only this is then deleted
    }
  }
}
