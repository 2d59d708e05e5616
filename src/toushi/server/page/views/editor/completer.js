// Offer the rest of a translation, from the text before the caret.

import { pause, request } from "../../requests.js";
import { findMarks } from "./marks.js";

const MILLISECONDS_OF_STILLNESS = 120;

export class Completer {
  #row;
  #field;
  #onOffer;
  #typed = null; // the text before the caret, after the last change
  #whole = ""; // the model's latest translation, with the start that it was given
  #asking = new AbortController();

  constructor(row, field, onOffer) {
    this.#row = row;
    this.#field = field;
    this.#onOffer = onOffer;
  }

  /** What would take the place of all after the caret. It is "" once the caret has moved. */
  get offer() {
    const field = this.#field;
    const isCurrent = this.#typed && this.#typed === field.typedStart && !field.isComposing;
    return isCurrent && this.#whole.startsWith(this.#typed) && this.#whole !== field.input.value ? this.#whole.slice(this.#typed.length) : "";
  }

  /** Call this after each change. While the visitor types what is offered, the offer stands. */
  async followTyping() {
    this.#asking.abort();
    const { signal } = (this.#asking = new AbortController());
    const prefix = (this.#typed = this.#field.typedStart);
    if (this.#field.isComposing || !prefix?.trim() || this.#whole.startsWith(prefix)) return;
    await pause(MILLISECONDS_OF_STILLNESS);
    const body = { input: this.#row.source, context: this.#row.segment.context, prefix };
    // Nobody has asked for an offer, so a failure is not worth an interruption.
    const answer = await request("complete", { body, signal }).catch(() => null);
    if (!answer) return;
    this.#whole = prefix + answer.completion;
    this.#onOffer();
  }

  takeAll() {
    this.#field.replace(this.offer, this.#typed.length, this.#field.input.value.length);
  }

  takeWord() {
    const words = new Intl.Segmenter(undefined, { granularity: "word" }).segment(this.offer);
    const word = [...words].find(({ isWordLike }) => isWordLike);
    const end = word ? word.index + word.segment.length : this.offer.length;
    const cutMark = findMarks(this.offer, this.#row.source).find((mark) => mark.start < end && end < mark.end);
    this.#field.replace(this.offer.slice(0, cutMark?.end ?? end));
  }

  forget() {
    this.#asking.abort();
    this.#typed = null;
    this.#whole = "";
  }
}
