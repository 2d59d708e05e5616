// Files that the visitor chooses, and files that the visitor saves.

import { button, element, fill } from "./dom.js";
import { Problem } from "./problems.js";
import { run } from "./run.js";
import { say } from "./words.js";

/** Return a copy in memory of a chosen file, since a browser cannot send one that has changed. */
export async function readFile(file, limit = run.limits.body_bytes) {
  const { name, size, type } = file;
  if (size > limit) throw new Problem(say("problem.file_too_large", { name, limit: limit / 2 ** 20 }));
  try {
    return new File([await file.arrayBuffer()], name, { type });
  } catch {
    throw new Problem(say("problem.file_changed", { name }));
  }
}

/** A button that chooses a file. The browser's own would not follow the page's language. */
export class FilePicker {
  #name = element("span", { class: "text" });

  /** `accept` lists the endings or the media types that the dialog offers. */
  constructor(accept) {
    this.field = element("input", { type: "file", name: "files", accept, hidden: true, onchange: () => this.#showName() });
    this.view = [this.field, button(say("page.choose_file"), () => this.field.click(), { id: "choose" }), this.#name];
  }

  /** Return the chosen file. One that cannot be used is forgotten. */
  async read() {
    if (!this.field.files.length) throw new Problem(say("problem.no_file"));
    try {
      return await readFile(this.field.files[0]);
    } catch (error) {
      this.field.value = "";
      this.#showName();
      throw error;
    }
  }

  #showName() {
    fill(this.#name, this.field.files[0]?.name);
  }
}

/** Return a choice of a text file's encoding. Its first value is "", for the server's own. */
export function encodingSelect() {
  const names = {
    "": say("encoding.default"), "utf-8": "UTF-8", gb18030: say("encoding.gb18030"), big5: say("encoding.big5"),
    cp1252: say("encoding.cp1252"), "utf-16": say("encoding.utf16"), cp1250: say("encoding.cp1250"),
    cp1251: say("encoding.cp1251"), cp932: say("encoding.cp932"), cp949: say("encoding.cp949"),
  };
  const choices = Object.entries(names).map(([value, name]) => element("option", { value }, name));
  return element("select", { name: "encoding", "aria-label": say("encoding.title") }, choices);
}

/** Save a text or a Blob as a file. */
export function download(name, content, type) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
