// The rows of a project. Only the blocks of rows that are in sight exist, so typing stays quick in any document.

import { element } from "../../dom.js";
import { RowView } from "./row.js";

const ROWS_IN_A_BLOCK = 20;
const USUAL_ROW_HEIGHT = 75; // in pixels, until a block has been measured

export class Table {
  #project;
  #filter = () => true;
  #listed; // the rows that the filter has let in
  #views = new Map(); // of the rows that are made
  #blocks = [];
  #blocksInSight = new Set();

  constructor(project, signal) {
    this.#project = project;
    this.#listed = new Set(project.rows);
    const observer = new IntersectionObserver((entries) => this.#followSight(entries), { rootMargin: "50%" });
    for (let start = 0; start < project.rows.length; start += ROWS_IN_A_BLOCK) {
      const view = element("div", { "data-block": this.#blocks.length });
      this.#blocks.push({ view, rows: project.rows.slice(start, start + ROWS_IN_A_BLOCK), rowHeight: USUAL_ROW_HEIGHT });
      this.#layOut(this.#blocks.at(-1));
      observer.observe(view);
    }
    this.view = element("div", { id: "segments" }, this.#blocks.map((block) => block.view));
    project.watch((row) => row && this.#refresh(row));
    signal.addEventListener("abort", () => observer.disconnect());
  }

  get isEmpty() {
    return this.#listed.size === 0;
  }

  listRowsInSight() {
    return [...this.#blocksInSight].flatMap((block) => block.rows).filter((row) => this.#listed.has(row));
  }

  /** List the rows that pass. One that passes later joins them, but none leaves while the visitor works. */
  setFilter(filter) {
    this.#filter = filter;
    this.#listed = new Set(this.#project.rows.filter(filter));
    for (const block of this.#blocks) this.#layOut(block);
  }

  goTo(row) {
    // The block above is made now, or it would push the row out of sight when it grows.
    const number = Math.floor(row.index / ROWS_IN_A_BLOCK);
    for (const block of this.#blocks.slice(Math.max(number - 1, 0), number + 1)) this.#layOut(block, true);
    this.#views.get(row).focus();
    this.#views.get(row).view.scrollIntoView({ block: "nearest" });
  }

  /** Go to the nearest listed row that passes `test`, in the direction `step`, which is 1 or -1. */
  moveFrom(row, step, test = () => true) {
    const { rows } = this.#project;
    for (let index = row.index + step; index in rows; index += step) {
      if (this.#listed.has(rows[index]) && test(rows[index])) return this.goTo(rows[index]);
    }
  }

  #blockOf(row) {
    return this.#blocks[Math.floor(row.index / ROWS_IN_A_BLOCK)];
  }

  #refresh(row) {
    this.#views.get(row)?.refresh();
    if (this.#listed.has(row) || !this.#filter(row)) return;
    this.#listed.add(row);
    this.#layOut(this.#blockOf(row));
  }

  #followSight(entries) {
    for (const { target, isIntersecting } of entries) {
      const block = this.#blocks[target.dataset.block];
      this.#blocksInSight[isIntersecting ? "add" : "delete"](block);
      if (isIntersecting) this.#layOut(block);
    }
    const made = new Set([...this.#views.keys()].map((row) => this.#blockOf(row)));
    for (const block of made) {
      if (!this.#blocksInSight.has(block) && !block.view.querySelector(".active, #inside")) this.#removeRows(block);
    }
  }

  /** The block keeps its height, so nothing moves. */
  #removeRows(block) {
    const listed = block.rows.filter((row) => this.#listed.has(row));
    if (listed.length) block.rowHeight = block.view.getBoundingClientRect().height / listed.length;
    for (const row of block.rows) this.#views.delete(row);
    block.view.replaceChildren();
    this.#layOut(block);
  }

  /** Show the block's listed rows. For those that are not made, it keeps some room. */
  #layOut(block, isNeeded = this.#blocksInSight.has(block)) {
    let unmade = 0;
    let next = null;
    for (const row of block.rows.toReversed()) {
      const isListed = this.#listed.has(row);
      if (isListed && isNeeded && !this.#views.has(row)) {
        this.#views.set(row, new RowView(row, this.#project, this));
        block.view.insertBefore(this.#views.get(row).view, next);
      }
      if (this.#views.has(row)) {
        next = this.#views.get(row).view;
        next.hidden = !isListed;
      } else if (isListed) {
        unmade += 1;
      }
    }
    block.view.style.paddingBottom = `${unmade * block.rowHeight}px`;
  }
}
