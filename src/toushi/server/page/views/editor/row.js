// One segment: its source, its translation, and all that is known about its draft.

import { DOUBTFUL } from "../../answers.js";
import { button, element, fill, isEnter } from "../../dom.js";
import { inspectButton } from "../../inspector.js";
import { run } from "../../run.js";
import { fromServer, say } from "../../words.js";
import { Completer } from "./completer.js";
import { Field } from "./field.js";
import { findFaults, highlightMarks } from "./marks.js";
import { textOf } from "./project.js";

// A phone's keyboard has no Tab, and no Shift+Enter.
const HAS_KEYBOARD = !matchMedia("(pointer: coarse)").matches;
const MAX_MARKS_TO_INSERT = 6;
const USEFUL_SIMILARITY = 0.5;

export class RowView {
  #row;
  #project;
  #table;
  #field;
  #completer;
  #check;
  #isActive = false;
  #refusedText = null; // could not be confirmed at the last try
  #state = element("span", { class: "state" });
  #tools = element("span", { class: "tools" });
  #offer = element("div", { class: "offer" });
  #notes = element("div", { class: "notes" });
  #match = element("div", { class: "match" });

  constructor(row, project, table) {
    this.#row = row;
    this.#project = project;
    this.#table = table;
    const { place, place_name = place, context } = row.segment;
    const number = row.index + 1;
    this.#field = new Field(row.source, say("editor.translation_of", { number }), {
      onChange: () => {
        this.#completer.followTyping();
        project.setText(row, this.#field.input.value);
      },
      onCaret: () => this.#showText(),
    });
    this.#completer = new Completer(row, this.#field, () => this.#showText());
    this.#field.input.addEventListener("keydown", (event) => this.#handleKey(event) && event.preventDefault());
    this.#field.input.addEventListener("focus", () => project.activate(row));
    const toggle = () => (row.isConfirmed ? project.unconfirm(row) : this.#confirm());
    this.#check = button("✓", toggle, { class: "check", tabindex: -1, "aria-label": say("editor.confirm"), title: say("editor.confirm") });
    this.view = element("article", { class: "segment", "data-number": number, onmousedown: keepCaret, onclick: (event) => this.#focusOnClick(event) },
      element("span", { class: "number", title: fromServer(place_name) }, number),
      element("div", { class: "source" },
        element("p", { class: "text", dir: "auto", lang: run.languages[0] }, highlightMarks(row.source, row.source)),
        Boolean(context) && element("p", { class: "context" }, say("editor.context", { context }))),
      element("div", { class: "target" }, this.#field.view, this.#offer, this.#notes, element("div", { class: "status" }, this.#state, this.#tools)),
      this.#match,
      this.#check);
    this.refresh();
  }

  focus() {
    this.#field.input.focus({ preventScroll: true });
  }

  refresh() {
    const row = this.#row;
    const isActive = row === this.#project.activeRow;
    if (isActive !== this.#isActive) fill(this.#tools, isActive && this.#makeTools());
    if (!isActive || row.isConfirmed) this.#completer.forget();
    this.#isActive = isActive;
    const states = { active: isActive, confirmed: row.isConfirmed, doubtful: row.isDoubtful, waiting: row.isWaiting, changed: row.differsFromDraft };
    for (const [name, isOn] of Object.entries(states)) this.view.classList.toggle(name, isOn);
    this.#check.ariaPressed = row.isConfirmed;
    this.#showText();
    fill(this.#state, describeState(row));
    fill(this.#match, this.#matchView());
    fill(this.#notes, this.#faultsView(), noticesView(row));
  }

  // An offer that adds to the text is shown after it. One that replaces some is shown below.
  #showText() {
    const offer = this.#findOffer();
    const isGhost = offer && !offer.isDraft && this.#field.isCaretAtEnd;
    this.#field.show(this.#row.translation, isGhost ? offer.text : "");
    const text = offer && !isGhost && element("bdi", { class: "text" }, !offer.isDraft && "…", highlightMarks(offer.text, this.#row.source));
    fill(this.#offer, offer && !(isGhost && HAS_KEYBOARD) && [button(offer.label, offer.take, { tabindex: -1 }), " ", text]);
  }

  #findOffer() {
    const row = this.#row;
    if (row.newerDraft && !row.edit) {
      return { text: textOf(row.newerDraft), isDraft: true, label: say("editor.take_newer_draft"), take: () => this.#project.takeNewerDraft(row) };
    }
    const text = this.#completer.offer;
    return text ? { text, label: say("editor.take_offer"), take: () => this.#completer.takeAll() } : null;
  }

  /** Return whether the key has been used. */
  #handleKey(event) {
    if (event.isComposing || event.keyCode === 229) return false;
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    const isPlain = !hasModifier && !event.shiftKey;
    const needsLineBreaks = !HAS_KEYBOARD && this.#row.source.trim().includes("\n");
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (isEnter(event) && !event.shiftKey && (hasModifier || !needsLineBreaks)) {
      if (!event.repeat) this.#confirm(); // a key that is held down must not confirm unread rows
    } else if (step && hasModifier && !event.shiftKey) {
      this.#table.moveFrom(this.#row, step);
    } else if (event.key === "Tab" && isPlain && this.#findOffer()) {
      this.#findOffer().take();
    } else if (event.key === "ArrowRight" && isPlain && this.#completer.offer && this.#field.isCaretAtEnd) {
      this.#completer.takeWord();
    } else if (event.key === "Escape") {
      this.#completer.forget();
      this.#showText();
    } else if (event.key === "F8") {
      this.#insertMark(this.#listMissingMarks()[0]);
    } else {
      return false;
    }
    return true;
  }

  #confirm() {
    const row = this.#row;
    const faults = this.#findFaults();
    const isOverruled = this.#refusedText === row.translation && !faults.some(({ mark }) => mark.isTag);
    if (!row.translation.trim() || (faults.length && !isOverruled)) {
      this.#refusedText = row.translation;
      this.focus();
      this.refresh();
      return;
    }
    this.#refusedText = null;
    this.#project.confirm(row);
    this.#table.moveFrom(row, 1, (next) => !next.isConfirmed);
  }

  #findFaults() {
    return findFaults(this.#row.source, this.#row.translation);
  }

  #listMissingMarks() {
    return this.#findFaults().filter(({ kind }) => kind === "missing").map(({ mark }) => mark.text);
  }

  #insertMark(mark) {
    if (mark) this.#field.insertMark(mark, this.#listMissingMarks());
  }

  #focusOnClick({ target }) {
    if (!target.closest("button, textarea, #inside") && getSelection().isCollapsed) this.focus();
  }

  #makeTools() {
    const row = this.#row;
    // With no offer, Tab goes to the first, and the Enter that follows must not replace the text.
    return [
      inspectButton(this.view, { text: row.source }, {}),
      button(say("editor.copy_source"), () => this.#field.replaceAll(row.source)),
      button(say("editor.restore_draft"), () => this.#field.replaceAll(textOf(row.draft)), { class: "restore" }),
    ];
  }

  #faultsView() {
    const row = this.#row;
    if (row.isConfirmed || (!row.edit && !row.translation && this.#refusedText === null)) return null;
    const faults = this.#findFaults();
    const missing = this.#listMissingMarks().slice(0, MAX_MARKS_TO_INSERT).map((mark) => button(mark, () => this.#insertMark(mark), { class: "mark" }));
    const others = faults.filter(({ kind }) => kind !== "missing").map(({ kind, mark }) =>
      (kind === "extra" ? say("editor.extra_mark", { mark: mark.text }) : say("editor.misplaced_mark", { mark: mark.text })));
    return [
      missing.length > 0 && element("p", { class: "missing" }, say("editor.missing_marks"), missing),
      others.map((fault) => element("p", { class: "note" }, fault)),
      this.#refusedText === row.translation && element("p", { class: "notice", role: "alert" }, explainRefusal(row.translation, faults)),
    ];
  }

  #matchView() {
    const match = this.#row.draft?.match;
    if (!match || (match.exact && match.target.trim() === this.#row.translation.trim())) return null;
    const use = () => this.#field.replaceAll(match.target.trim());
    return [
      element("p", {}, element("b", {}, say("editor.match", { percent: Math.round(100 * match.similarity) })), " ", element("bdi", {}, match.source)),
      (this.#isActive || match.similarity >= USEFUL_SIMILARITY) &&
        element("p", {}, button(say("editor.use_match"), use, { tabindex: !this.#isActive && -1 }), " ", element("bdi", {}, match.target)),
    ];
  }
}

function describeState({ draft, edit, isWaiting, differsFromDraft }) {
  if (isWaiting) return say("editor.waiting");
  const percent = Math.round(100 * draft?.confidence);
  return [
    edit && element("b", {}, describeEdit(edit)),
    draft?.origin && [
      differsFromDraft && element("span", {}, say("editor.of_draft")),
      element("span", { class: `origin ${draft.origin}` }, say(`origin.${draft.origin}`)),
      element("span", { class: draft.confidence < DOUBTFUL && "low" }, say("answer.confidence", { share: `${percent}%` })),
    ],
  ];
}

function describeEdit({ isConfirmed, unsentSince }) {
  if (unsentSince) return say("editor.is_unsent");
  return isConfirmed ? say("editor.is_confirmed") : say("editor.is_edited");
}

function noticesView({ draft, isConfirmed, complaints }) {
  const ofDraft = isConfirmed || !draft ? [] : draft.notices.map(fromServer);
  if (draft && !draft.origin && !isConfirmed) ofDraft.push(say("editor.no_draft"));
  return [
    complaints.map((complaint) => element("p", { class: "note" }, complaint)),
    ofDraft.map((notice) => element("p", { class: "note of-draft" }, notice)),
  ];
}

function explainRefusal(translation, faults) {
  if (!translation.trim()) return say("editor.refused_empty");
  return faults.some(({ mark }) => mark.isTag) ? say("editor.refused_tags") : say("editor.refused_placeholders");
}

// The field keeps the focus, and a phone its keyboard.
function keepCaret(event) {
  if (event.target.closest("button")) event.preventDefault();
}
