// A document that is being translated: a row for each segment. Every change is saved at once.

import { DOUBTFUL } from "../../answers.js";
import { Problem } from "../../problems.js";
import { request } from "../../requests.js";
import { run } from "../../run.js";
import { say } from "../../words.js";
import { findFaults } from "./marks.js";
import { readProject, readSummaries, write } from "./storage.js";

// Another run may be served at this address later. It goes on with the projects of its languages.
const LANGUAGES = run.languages.join();
const NOTHING_SAVED = { drafts: [], edits: [] };
const otherTabs = new BroadcastChannel("toushi.edits");

export class Row {
  draft = null; // as /document/drafts gives it
  newerDraft = null; // came while the visitor was in this row
  edit = null; // { text, isConfirmed }, and `unsentSince` until the server has the correction
  complaints = []; // Phrases, from the last time that the document was made

  /** A segment is { text, place, place_name, context }. */
  constructor(segment, index) {
    this.segment = segment;
    this.index = index;
    this.source = splitOuterBreaks(segment.text)[1];
  }

  /** The translation as the visitor sees it. */
  get translation() {
    return this.edit?.text ?? textOf(this.draft);
  }

  /** The translation as the document gets it. */
  get output() {
    const [before, , after] = splitOuterBreaks(this.segment.text);
    return this.edit ? before + this.edit.text + after : this.draft.output;
  }

  get isConfirmed() {
    return Boolean(this.edit?.isConfirmed);
  }

  get differsFromDraft() {
    return Boolean(this.draft) && this.translation !== textOf(this.draft);
  }

  get isWaiting() {
    return !this.draft && !this.edit;
  }

  get isDoubtful() {
    if (this.complaints.length) return true;
    if (this.isConfirmed) return false;
    if (this.edit && findFaults(this.source, this.edit.text).length) return true;
    return Boolean(this.draft) && (this.draft.confidence < DOUBTFUL || this.draft.notices.length > 0);
  }
}

export class Project {
  activeRow = null;
  isSaved = true; // until the browser refuses
  #listeners = [];

  /** `upload` is { file, title, encoding, isPasted }. A document that was here before keeps its edits. */
  static async create({ file, ...upload }, signal) {
    const source = { ...upload, name: file.name, content: await file.arrayBuffer() };
    Object.assign(source, await request("document/segments", { body: buildForm(source), signal }));
    if (!source.segments.length) {
      throw new Problem(source.already_translated ? say("editor.all_translated", source) : say("editor.no_segments", source));
    }
    const id = [LANGUAGES || run.name, source.fingerprint, source.name].join("/");
    const project = new Project(id, source, await readProject(id).catch(() => NOTHING_SAVED));
    await project.#save([["documents", id, source]]);
    return project;
  }

  static async load(id) {
    const saved = await readProject(id).catch(() => NOTHING_SAVED);
    if (!saved.source) throw new Problem(say("editor.not_saved_here"));
    if (saved.summary.languages !== LANGUAGES) throw new Problem(say("editor.other_languages"));
    return new Project(id, saved.source, saved);
  }

  constructor(id, source, { summary, drafts, edits }) {
    this.id = id;
    this.source = source;
    this.rows = source.segments.map((segment, index) => new Row(segment, index));
    this.position = summary?.position ?? 0; // the index of the row that was last active
    for (const [index, draft] of drafts) this.rows[index].draft = draft;
    for (const [index, edit] of edits) this.rows[index].edit = edit;
    otherTabs.onmessage = ({ data }) => data.id === id && this.#change(this.rows[data.index], { edit: data.edit });
  }

  /** Call `listener(row)` after each change. It gets no row if the change is not a row's. */
  watch(listener) {
    this.#listeners.push(listener);
  }

  count(test) {
    return this.rows.filter(test).length;
  }

  /** Return the form in which the server's routes take the document. */
  buildForm() {
    return buildForm(this.source);
  }

  activate(row) {
    const earlier = this.activeRow;
    if (row === earlier) return;
    this.activeRow = row;
    this.position = row.index;
    if (earlier) this.#change(earlier, {});
    this.#change(row, {});
    this.setDrafts(earlier?.newerDraft ? [[earlier, earlier.newerDraft]] : []);
  }

  /** Take each [row, draft]. What the visitor has edited, or is looking at, stays as it is. */
  setDrafts(pairs) {
    const entries = [];
    for (const [row, draft] of pairs.filter(([row]) => !row.edit)) {
      const isUnderHands = row === this.activeRow && row.draft && row.draft.output !== draft.output;
      if (isUnderHands) this.#change(row, { newerDraft: draft });
      else entries.push(this.#setDraft(row, draft));
    }
    this.#save(entries);
  }

  takeNewerDraft(row) {
    this.#save([this.#setDraft(row, row.newerDraft)]);
  }

  setText(row, text) {
    this.#setEdit(row, text === textOf(row.draft) ? null : { text, isConfirmed: false });
  }

  confirm(row) {
    this.#setEdit(row, { text: row.translation, isConfirmed: true, unsentSince: run.takes_corrections ? Date.now() : null });
  }

  /** The server has answered about this `edit` of the row. It may have a complaint. */
  markSent(row, edit, complaint) {
    if (row.edit !== edit) return;
    this.#setEdit(row, { ...edit, unsentSince: null });
    if (complaint) this.#change(row, { complaints: [complaint] });
  }

  unconfirm(row) {
    this.#setEdit(row, { text: row.translation, isConfirmed: false });
  }

  /** `byPlace` is a Map from a segment's place to its Phrases. */
  setComplaints(byPlace) {
    for (const row of this.rows) {
      const complaints = byPlace.get(row.segment.place) ?? [];
      if (complaints.length || row.complaints.length) this.#change(row, { complaints });
    }
  }

  /** Return the entry that saves it. */
  #setDraft(row, draft) {
    const complaints = textOf(draft) === row.translation ? row.complaints : [];
    this.#change(row, { draft, newerDraft: null, complaints });
    return ["drafts", [this.id, row.index], draft];
  }

  #setEdit(row, edit) {
    const complaints = edit?.text === row.translation ? row.complaints : [];
    this.#change(row, { edit, complaints });
    this.#save([["edits", [this.id, row.index], edit]]);
    otherTabs.postMessage({ id: this.id, index: row.index, edit });
  }

  #change(row, fields) {
    Object.assign(row, fields);
    for (const listener of this.#listeners) listener(row);
  }

  async #save(entries) {
    const summary = {
      id: this.id, title: this.source.title, languages: LANGUAGES, time: Date.now(), position: this.position,
      total: this.rows.length, confirmed: this.count((row) => row.isConfirmed), isEdited: this.rows.some((row) => row.edit),
    };
    try {
      await write([...entries, ["summaries", this.id, summary]]);
    } catch {
      this.isSaved = false; // the disk is full, or the browser allows no storage
      for (const listener of this.#listeners) listener();
    }
  }
}

/** Return the summaries of the projects that this run can go on with, the latest first. */
export async function listSavedProjects() {
  const summaries = await readSummaries().catch(() => []);
  return summaries.filter((summary) => summary.languages === LANGUAGES).sort((a, b) => b.time - a.time);
}

export function textOf(draft) {
  return splitOuterBreaks(draft?.output ?? "")[1];
}

// A program's message often starts or ends with a line break, which nobody should have to type.
function splitOuterBreaks(text) {
  const start = text.slice(0, text.length - text.trimStart().length).lastIndexOf("\n") + 1;
  const lastBreaks = text.slice(Math.max(text.trimEnd().length, start)).replace(/^[^\r\n]*/, "");
  const end = text.length - lastBreaks.length;
  return [text.slice(0, start), text.slice(start, end), lastBreaks];
}

function buildForm({ name, content, encoding }) {
  const form = new FormData();
  form.append("file", new File([content], name));
  form.append("encoding", encoding);
  return form;
}
