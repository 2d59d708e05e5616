// What the visitor takes away: the translated document or text, and the confirmed segments.

import { copyText } from "../../clipboard.js";
import { button, element, fill } from "../../dom.js";
import { download } from "../../files.js";
import { Job } from "../../job.js";
import { Problem } from "../../problems.js";
import { pause, request } from "../../requests.js";
import { fromServer, Phrase, say } from "../../words.js";
import { writeTmx } from "./tmx.js";

const MILLISECONDS_BETWEEN_LOOKS = 200;

export class Results {
  report = element("div", { id: "report", role: "status" });
  #project;
  #drafter;
  #job = new Job();

  constructor(project, drafter, signal) {
    this.#project = project;
    this.#drafter = drafter;
    const { isPasted } = project.source;
    const act = (label, work, attributes) => button(label, () => this.#job.start(work), attributes);
    this.buttons = element("span", { class: "results" },
      this.#job.view,
      isPasted && act(say("editor.copy"), (signal) => this.#copy(signal), { id: "copy", class: "primary" }),
      act(say("editor.download"), (signal) => this.#download(signal), { id: "download", class: !isPasted && "primary" }),
      act(say("editor.download_tmx"), () => this.#downloadTmx(), { id: "tmx", title: say("editor.tmx_help") }));
    signal.addEventListener("abort", () => this.#job.cancel());
  }

  async #download(signal) {
    const { name, content, account } = await this.#render(signal);
    download(name, content, "application/octet-stream");
    this.#showAccount(say("editor.downloaded", { name }), account);
  }

  async #copy(signal) {
    const { content, account } = await this.#render(signal);
    await copyText(await content.text());
    this.#showAccount(say("editor.copied"), account);
  }

  #downloadTmx() {
    const rows = this.#project.rows.filter((row) => row.isConfirmed);
    if (!rows.length) throw new Problem(say("editor.none_confirmed"));
    download(this.#project.source.name.replace(/\.[^.]*$/, ".tmx"), writeTmx(rows), "application/octet-stream");
  }

  async #render(signal) {
    const { rows, source } = this.#project;
    fill(this.report);
    while (this.#drafter.isBehind) {
      await pause(MILLISECONDS_BETWEEN_LOOKS);
      signal.throwIfAborted();
    }
    const translations = rows.map((row) => [row.output.toWellFormed(), originOf(row)]);
    const body = this.#project.buildForm();
    body.append("fingerprint", source.fingerprint);
    body.append("translations", new Blob([JSON.stringify(translations)]));
    const account = await request("document/translation", { body, signal });
    const name = decodeURIComponent(account.url.slice(account.url.indexOf(".") + 1));
    return { name, account, content: await request(account.url, { as: "blob", signal }) };
  }

  #showAccount(heading, { refused, notices, damaged, left }) {
    const complaints = new Map(refused.map((place) => [place, [say("editor.kept_source")]]));
    for (const { place, notice } of notices) complaints.set(place, [...(complaints.get(place) ?? []), fromServer(notice)]);
    this.#project.setComplaints(complaints);
    const unconfirmed = this.#project.count((row) => !row.isConfirmed);
    const warnings = [
      refused.length > 0 && say("editor.some_kept_source", { count: refused.length }),
      notices.length > 0 && say("editor.some_have_notices", { count: new Set(notices.map(({ place }) => place)).size }),
      damaged.length > 0 && say("editor.damaged", { places: new Phrase(() => damaged.map(fromServer).join("; ")) }),
    ];
    fill(this.report,
      button(say("page.close"), () => fill(this.report)),
      element("p", {}, heading, " ", unconfirmed > 0 && say("editor.unconfirmed", { count: unconfirmed })),
      warnings.filter(Boolean).map((warning) => element("p", { class: "notice" }, warning)),
      left.map(leftView));
  }
}

// The server marks all but a review as a draft, where the format can say so.
function originOf({ isConfirmed, edit, draft }) {
  if (isConfirmed) return "review";
  return edit ? "model" : (draft.origin ?? "model");
}

function leftView({ reason, count, examples }) {
  return element("details", {},
    element("summary", {}, say("editor.left", { count, reason: fromServer(reason) })),
    element("ul", {}, examples.map(({ place, text }) => element("li", {}, fromServer(place), ": ", element("bdi", {}, text)))));
}
