// With `serve --corrections`: send each confirmed row to the server, and notice when the model has learned.

import { request } from "../../requests.js";
import { say } from "../../words.js";

const MILLISECONDS_BETWEEN_QUESTIONS = 1500;
const STATUSES_OF_A_BAD_SEGMENT = [400, 413, 422];

export class Teacher {
  isLearning = false;
  #project;
  #drafter;
  #onChange;
  #state = null; // of the model, at the last answer
  #askedAt = 0;

  /** `onChange` is called when the model starts or stops learning. */
  constructor(project, drafter, onChange) {
    this.#project = project;
    this.#drafter = drafter;
    this.#onChange = onChange;
  }

  /** Do the next piece of work. Return false if there is none. */
  async step(signal) {
    // They go one at a time and in their order, since a later correction of a source replaces the earlier.
    const [row] = this.#project.rows.filter(({ edit }) => edit?.unsentSince).sort((a, b) => a.edit.unsentSince - b.edit.unsentSince);
    if (row) {
      await this.#send(row, signal);
    } else if (!document.hidden && Date.now() - this.#askedAt > MILLISECONDS_BETWEEN_QUESTIONS) {
      this.#follow(await request("corrections", { signal }));
    }
    return Boolean(row);
  }

  async #send(row, signal) {
    const { edit } = row;
    try {
      const body = { source: row.source, target: edit.text, context: row.segment.context };
      this.#follow(await request("corrections", { body, signal }));
      this.#project.markSent(row, edit);
      this.#drafter.outdate(this.#project.rows.filter((other) => !other.edit && other.source === row.source));
    } catch (error) {
      if (!STATUSES_OF_A_BAD_SEGMENT.includes(error.status)) throw error;
      this.#project.markSent(row, edit, say("editor.not_taught", { cause: error.phrase }));
    }
  }

  #follow({ count, learning, version }) {
    // A new match changes drafts too, before the model has learned it.
    const state = `${count} ${version}`;
    if (this.#state !== null && this.#state !== state) this.#drafter.outdate();
    this.#state = state;
    this.#askedAt = Date.now();
    if (learning === this.isLearning) return;
    this.isLearning = learning;
    this.#onChange();
  }
}
