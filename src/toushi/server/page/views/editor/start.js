// Where a job begins: drop in a document, paste a text, or go on with a saved project.

import { button, element, fill, isEnter } from "../../dom.js";
import { encodingSelect, readFile } from "../../files.js";
import { Job } from "../../job.js";
import { Problem, showProblem } from "../../problems.js";
import { run } from "../../run.js";
import { Phrase, language, say } from "../../words.js";
import { Project, listSavedProjects } from "./project.js";
import { deleteProject } from "./storage.js";

const CHARACTERS_OF_A_TITLE = 60;

export function addressOf(id) {
  return `#${new URLSearchParams({ project: id })}`;
}

export function idInAddress() {
  return new URLSearchParams(location.hash.slice(1)).get("project");
}

export class StartView {
  #job = new Job();
  #onOpen;
  #refusedFile = null; // is tried again when another encoding is chosen
  #saved = element("section", { id: "saved" });
  #text = element("textarea", {
    id: "pasted", rows: 6, dir: "auto",
    onkeydown: (event) => isEnter(event) && (event.ctrlKey || event.metaKey) && this.#openText(this.#text.value),
  });
  #encoding = encodingSelect();

  /** `onOpen` gets each new project. */
  constructor(onOpen) {
    this.#onOpen = onOpen;
    const choices = element("div", { class: "choices" }, this.#fileView(), this.#textView());
    this.view = element("div", { id: "start", hidden: true }, choices, element("div", { class: "row" }, this.#job.view), this.#saved);
    this.#encoding.addEventListener("change", () => this.#refusedFile && this.#openFile(this.#refusedFile));
    this.#takeDroppedFiles();
  }

  async listProjects() {
    const summaries = await listSavedProjects();
    fill(this.#saved, summaries.length > 0 && [
      element("h3", {}, say("editor.saved")),
      element("ul", {}, summaries.map((summary) => this.#summaryView(summary))),
    ]);
  }

  #fileView() {
    const onchange = () => {
      if (field.files.length) this.#openFile(field.files[0]);
      field.value = ""; // so the same file can be chosen again
    };
    const field = element("input", { type: "file", id: "document", accept: run.document_endings.join(), hidden: true, onchange });
    return element("section", { id: "drop" },
      element("h3", {}, say("editor.drop")),
      button(say("page.choose_file"), () => field.click(), { class: "primary" }),
      field,
      element("p", {}, say("editor.formats")),
      this.#encoding);
  }

  #textView() {
    return element("section", {},
      element("h3", {}, element("label", { for: "pasted" }, say("editor.paste"))),
      this.#text,
      element("div", { class: "row" },
        button(say("editor.translate"), () => this.#openText(this.#text.value), { id: "translate", class: "primary" }),
        Boolean(run.example.text) && button(say("page.try_example"), () => this.#openText(run.example.text), { id: "example-text" })));
  }

  #summaryView({ id, title, confirmed, total, isEdited, time }) {
    const remove = async () => {
      if (isEdited && !confirm(say("editor.really_delete", { title }))) return;
      await deleteProject(id).catch(showProblem);
      this.listProjects();
    };
    const date = new Phrase(() => new Date(time).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" }));
    return element("li", {},
      element("a", { href: addressOf(id), dir: "auto" }, title),
      element("span", {}, say("editor.confirmed_of", { confirmed, total }), " · ", date),
      button(say("editor.delete"), remove));
  }

  // A file may be dropped anywhere. Otherwise the browser would leave the page to show it.
  #takeDroppedFiles() {
    for (const type of ["dragover", "dragleave", "drop"]) {
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        this.view.classList.toggle("dragging", type === "dragover");
        if (type === "drop" && event.dataTransfer.files.length) this.#openFile(event.dataTransfer.files[0]);
      });
    }
  }

  #openFile(chosen) {
    this.#job.start(async (signal) => {
      this.#refusedFile = null;
      const file = await readFile(chosen, run.limits.document_bytes);
      this.#refusedFile = file;
      this.#onOpen(await Project.create({ file, title: file.name, encoding: this.#encoding.value }, signal));
      this.#refusedFile = null;
      this.#encoding.value = ""; // it would garble the next file
    });
  }

  #openText(text) {
    this.#job.start(async (signal) => {
      if (!text.trim()) throw new Problem(say("problem.no_text"));
      const title = [...text.trim().split("\n")[0]].slice(0, CHARACTERS_OF_A_TITLE).join("");
      this.#onOpen(await Project.create({ file: new File([text], "text.txt"), title, encoding: "UTF-8", isPasted: true }, signal));
    });
  }
}
