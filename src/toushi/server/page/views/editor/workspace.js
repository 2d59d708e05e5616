// An open project: the bar with its counts and filters, and the rows under it.

import { button, element, fill } from "../../dom.js";
import { closeInspectorIn } from "../../inspector.js";
import { Problem, showProblem } from "../../problems.js";
import { pause } from "../../requests.js";
import { run } from "../../run.js";
import { say } from "../../words.js";
import { Drafter } from "./drafter.js";
import { Results } from "./results.js";
import { Table } from "./table.js";
import { Teacher } from "./teacher.js";

const MILLISECONDS_BETWEEN_LOOKS = 100;
const MILLISECONDS_BETWEEN_TRIES = 2000;
const FILTERS = [
  { name: "all", label: say("editor.all"), test: () => true },
  { name: "unconfirmed", label: say("editor.to_do"), test: (row) => !row.isConfirmed },
  { name: "doubtful", label: say("editor.doubtful"), test: (row) => row.isDoubtful },
];

/** `signal` ends all of its work. */
export function workspaceView(project, signal) {
  const table = new Table(project, signal);
  const drafter = new Drafter(project, table);
  const results = new Results(project, drafter, signal);
  const counts = element("span", { class: "counts" });
  const warnings = element("div", { id: "warnings", role: "status" });
  const nothing = element("p", { id: "nothing", hidden: true }, say("editor.no_rows"));
  const filters = new Filters(project, (test) => {
    table.setFilter(test);
    scrollTo(0, 0);
    refresh();
  });
  const problems = new Map(); // the latest of each worker

  const refresh = atNextFrame(() => {
    filters.refresh();
    nothing.hidden = !table.isEmpty;
    fill(counts, teacher.isLearning && element("span", { id: "learning" }, say("editor.learning")), countsView(project));
    const phrases = [!project.isSaved && say("editor.cannot_save"), [...problems.values()].find(Boolean)];
    fill(warnings, phrases.filter(Boolean).map((phrase) => element("p", { class: "notice" }, phrase)));
  });
  const teacher = run.takes_corrections && new Teacher(project, drafter, refresh);

  const bar = element("div", { id: "bar" },
    element("div", { class: "row" },
      element("a", { href: "#", id: "back" }, say("editor.back")),
      element("h2", { dir: "auto" }, project.source.title),
      results.buttons),
    element("div", { class: "row" }, filters.view, counts),
    warnings);
  const view = element("section", { id: "workspace" }, bar, results.report, helpView(project), nothing, table.view);

  project.watch(refresh);
  refresh();
  for (const worker of [drafter, teacher].filter(Boolean)) {
    const report = (phrase) => {
      if (phrase || problems.get(worker)) refresh();
      problems.set(worker, phrase && say("editor.is_trying_again", { cause: phrase }));
    };
    keepWorking(worker, signal, report).catch(showProblem);
  }
  queueMicrotask(() => table.goTo(project.rows[project.position])); // once the view is in the page
  signal.addEventListener("abort", () => closeInspectorIn(view));
  return view;
}

/** Call `worker.step` until `signal` ends it. `report` gets the Phrase of a Problem, or null when all is well. */
async function keepWorking(worker, signal, report) {
  while (!signal.aborted) {
    try {
      const hasWorked = await worker.step(signal);
      report(null);
      if (!hasWorked) await pause(MILLISECONDS_BETWEEN_LOOKS);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Problem)) throw error;
      report(error.phrase);
      await pause(MILLISECONDS_BETWEEN_TRIES);
    }
  }
}

class Filters {
  #project;
  #chosen = FILTERS[0];
  #buttons;

  /** `apply` gets the test that a row must now pass. */
  constructor(project, apply) {
    this.#project = project;
    const choose = (filter) => {
      this.#chosen = filter;
      const wanted = search.value.trim().toLowerCase();
      apply((row) => filter.test(row) && [row.segment.text, row.translation].some((text) => text.toLowerCase().includes(wanted)));
    };
    const search = element("input", {
      type: "search", id: "search", placeholder: say("editor.search"), "aria-label": say("editor.search"), oninput: () => choose(this.#chosen),
    });
    this.#buttons = FILTERS.map((filter) => button([filter.label, " ", element("small")], () => choose(filter), { id: `only-${filter.name}` }));
    this.view = [element("span", { class: "filters" }, this.#buttons), search];
  }

  refresh() {
    for (const [number, filter] of FILTERS.entries()) {
      this.#buttons[number].ariaPressed = filter === this.#chosen;
      fill(this.#buttons[number].querySelector("small"), this.#project.count(filter.test).toLocaleString());
    }
  }
}

function countsView(project) {
  const total = project.rows.length;
  const confirmed = project.count((row) => row.isConfirmed);
  const waiting = project.count((row) => row.isWaiting);
  return [
    waiting > 0 && element("span", { id: "drafting" }, say("editor.drafting", { waiting })),
    element("span", { id: "done" }, say("editor.confirmed_of", { confirmed, total })),
    element("progress", { max: total, value: confirmed, "aria-labelledby": "done" }),
  ];
}

function helpView({ source }) {
  const keys = [
    ["Enter", say("editor.key_confirm")], ["Shift+Enter", say("editor.key_line")], ["Alt+↑ ↓", say("editor.key_move")],
    ["Tab", say("editor.key_offer")], ["→", say("editor.key_word")], ["F8", say("editor.key_mark")],
  ];
  return element("div", { id: "help" },
    element("p", { class: "keys" }, keys.map(([key, effect]) => element("span", {}, element("kbd", {}, key), " ", effect))),
    run.takes_corrections && element("p", {}, say("editor.teaches")),
    source.already_translated > 0 && element("p", {}, say("editor.already_translated", { count: source.already_translated })));
}

/** Return a function that calls `draw` once before the next frame, however often it is called. */
function atNextFrame(draw) {
  let frame = 0;
  return () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  };
}
