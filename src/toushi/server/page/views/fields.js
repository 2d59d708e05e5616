// Where the form's inputs are given. `read` returns them, and `offerExample` the run's example.

import { button, element } from "../dom.js";
import { FilePicker, download, encodingSelect } from "../files.js";
import { Problem } from "../problems.js";
import { run } from "../run.js";
import { say } from "../words.js";

export class TextField {
  // A run that streams continues a text, so a line break is a part of its prompt.
  #hint = run.streams ? say("form.prompt_hint") : say("form.lines_hint");
  #field = element("textarea", { name: "text", id: "text", rows: 4, dir: "auto", autofocus: true, placeholder: describeExample() });
  view = [element("label", { for: "text" }, this.#hint), this.#field];

  read() {
    return splitIntoInputs(this.#field.value);
  }

  offerExample() {
    this.#field.value ||= run.example.text;
    return splitIntoInputs(run.example.text);
  }
}

export class FileFields {
  #picker = new FilePicker(run.upload);
  #question = run.asks && element("input", {
    type: "text", name: "questions", maxlength: run.limits.characters, placeholder: say("form.question"), "aria-label": say("form.question"),
  });
  #encoding = run.upload.includes(".csv") ? encodingSelect() : null;
  view = [saveExampleButton(), element("div", { class: "row" }, this.#picker.view, this.#encoding, this.#question)];

  async read() {
    const text = run.asks ? this.#question.value : "";
    const file = await this.#picker.read();
    if (run.asks && !text.trim()) throw new Problem(say("problem.no_question"));
    return [{ file, text, encoding: this.#encoding?.value }];
  }

  offerExample() {
    return [{ file: makeExampleFile(), text: run.example.text, encoding: this.#encoding && "utf-8" }];
  }
}

function describeExample() {
  return run.example.text && say("page.for_example", { text: run.example.text.split("\n")[0] });
}

function splitIntoInputs(typed) {
  if (!typed.trim()) throw new Problem(say("problem.no_text"));
  const texts = run.streams ? [typed] : typed.split("\n");
  const limit = run.limits.characters;
  const line = 1 + texts.findIndex((text) => [...text].length > limit);
  if (line) throw new Problem(run.streams ? say("problem.text_too_long", { limit }) : say("problem.line_too_long", { line, limit }));
  return texts.map((text, line) => ({ text, line })).filter(({ text }) => text.trim());
}

function makeExampleFile() {
  const { file_name: name, content } = run.example;
  const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
  const mark = name.endsWith(".csv") ? "\ufeff" : ""; // by which Excel knows UTF-8
  return new File([mark, bytes], name, { type: name.endsWith(".png") ? "image/png" : "" });
}

function saveExampleButton() {
  const name = run.example.file_name;
  return name && button(say("form.save_example"), () => download(name, makeExampleFile()), { id: "save-example", class: "save" });
}
