// Ask the server for drafts, a small batch at a time, so that a nearer row never waits for long.

import { Problem } from "../../problems.js";
import { pause, request } from "../../requests.js";

const NEAR_ROWS_AT_ONCE = 8; // the visitor is waiting for these, and may be typing
const FAR_ROWS_AT_ONCE = 32;
const CHARACTERS_AT_ONCE = 1500;
const ROWS_AHEAD = 20;
const MILLISECONDS_BETWEEN_LOOKS = 200;
const MILLISECONDS_BETWEEN_TRIES = 3000;
// To draft a whole document again after each correction would keep the server from learning.
const MILLISECONDS_BEFORE_FAR_ROWS = 20_000;
const STATUSES_OF_A_BAD_SEGMENT = [400, 413, 422, 500];
const NO_DRAFT = { output: "", origin: null, confidence: 0, notices: [], match: null };

export class Drafter {
  #project;
  #table;
  // The rows whose drafts are the model's latest. A saved draft is not, since the model may have changed.
  #fresh = new Set();
  #outdatedAt = Date.now();

  constructor(project, table) {
    this.#project = project;
    this.#table = table;
  }

  /** The model has changed, so draft again each row that the visitor has not touched. */
  outdate() {
    this.#fresh = new Set();
    this.#outdatedAt = Date.now();
  }

  /** Draft until `signal` ends it. `report` gets the Phrase of a Problem, or null when all is well again. */
  async run(signal, report) {
    while (!signal.aborted) {
      const rows = this.#chooseBatch();
      try {
        await (rows.length ? this.#draft(rows, signal) : pause(MILLISECONDS_BETWEEN_LOOKS));
        report(null);
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof Problem)) throw error;
        report(error.phrase);
        await pause(MILLISECONDS_BETWEEN_TRIES);
      }
    }
  }

  #chooseBatch() {
    const { rows, position } = this.#project;
    const isDue = (row) => !row.edit && !this.#fresh.has(row);
    const isQuiet = Date.now() - this.#outdatedAt > MILLISECONDS_BEFORE_FAR_ROWS;
    const near = [...rows.slice(position, position + ROWS_AHEAD), ...this.#table.listRowsInSight()].filter(isDue);
    const due = near.length ? new Set(near) : rows.filter((row) => row.isWaiting || (isQuiet && isDue(row)));
    const maxRows = near.length ? NEAR_ROWS_AT_ONCE : FAR_ROWS_AT_ONCE;
    const batch = [];
    let characters = 0;
    for (const row of due) {
      characters += row.segment.text.length;
      if (batch.length === maxRows || (batch.length && characters > CHARACTERS_AT_ONCE)) break;
      batch.push(row);
    }
    return batch;
  }

  async #draft(rows, signal) {
    const fresh = this.#fresh; // not the next one, if the model changes meanwhile
    const drafts = await this.#fetchDrafts(rows, signal);
    for (const row of rows.filter((row) => !row.edit)) fresh.add(row);
    this.#project.setDrafts(rows.map((row, number) => [row, drafts[number]]));
  }

  // A segment that the server cannot take must not stop the others.
  async #fetchDrafts(rows, signal) {
    const body = { segments: rows.map((row) => row.segment), fingerprint: this.#project.source.fingerprint };
    try {
      return (await request("document/drafts", { body, signal })).drafts;
    } catch (error) {
      if (!STATUSES_OF_A_BAD_SEGMENT.includes(error.status)) throw error;
      if (rows.length === 1) return [rows[0].draft ?? NO_DRAFT];
      const drafts = [];
      for (const row of rows) drafts.push(...(await this.#fetchDrafts([row], signal)));
      return drafts;
    }
  }
}
