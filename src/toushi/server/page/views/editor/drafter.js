// Ask the server for drafts, a small batch at a time, so that a nearer row never waits for long.

import { request } from "../../requests.js";

const NEAR_ROWS_AT_ONCE = 8; // the visitor is waiting for these, and may be typing
const FAR_ROWS_AT_ONCE = 32;
const CHARACTERS_AT_ONCE = 1500;
const ROWS_AHEAD = 20;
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
  #urgent = new Set();
  #wasNear = false; // of the last batch

  constructor(project, table) {
    this.#project = project;
    this.#table = table;
  }

  /** Whether a download should wait. */
  get isBehind() {
    return this.#project.rows.some((row) => row.isWaiting) || [...this.#urgent].some((row) => this.#isDue(row));
  }

  /** The model has changed, so draft again each row that the visitor has not touched. `urgentRows` do not wait. */
  outdate(urgentRows = []) {
    this.#urgent = new Set([...this.#urgent, ...urgentRows]);
    this.#fresh = new Set();
    this.#outdatedAt = Date.now();
  }

  /** Draft the next batch. Return false if there is none. */
  async step(signal) {
    const rows = this.#chooseBatch();
    if (!rows.length) return false;
    const fresh = this.#fresh; // not the next one, if the model changes meanwhile
    const drafts = await this.#fetchDrafts(rows, signal);
    for (const row of rows.filter((row) => !row.edit)) fresh.add(row);
    if (fresh === this.#fresh) rows.forEach((row) => this.#urgent.delete(row));
    this.#project.setDrafts(rows.map((row, number) => [row, drafts[number]]));
    return true;
  }

  #isDue(row) {
    return !row.edit && !this.#fresh.has(row);
  }

  #chooseBatch() {
    const { rows, position } = this.#project;
    const isQuiet = Date.now() - this.#outdatedAt > MILLISECONDS_BEFORE_FAR_ROWS;
    const around = new Set([...this.#urgent, ...rows.slice(position, position + ROWS_AHEAD), ...this.#table.listRowsInSight()]);
    const near = [...around].filter((row) => this.#isDue(row));
    const far = rows.filter((row) => row.isWaiting || (isQuiet && this.#isDue(row)));
    // A model that keeps changing must not keep the far rows from their first drafts.
    const isTurnOfFarRows = this.#wasNear && far.some((row) => row.isWaiting) && !near.some((row) => row.isWaiting);
    this.#wasNear = near.length > 0 && !isTurnOfFarRows;
    return this.#wasNear ? limitCharacters(near.slice(0, NEAR_ROWS_AT_ONCE)) : limitCharacters(far.slice(0, FAR_ROWS_AT_ONCE));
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

function limitCharacters(rows) {
  let characters = 0;
  return rows.filter((row, number) => (characters += row.segment.text.length) <= CHARACTERS_AT_ONCE || number === 0);
}
