// The view of a translator: an editor for a whole document, and the usual form beside it.
//
//   start.js       takes a document or a text, and lists the saved projects
//   project.js     a document with its drafts and edits; storage.js keeps them in the browser
//   workspace.js   the bar above the rows, with the counts and the filters
//   table.js       the rows, made as they come into sight; row.js is one of them
//   field.js       where a translation is typed; guard.js keeps its marks whole
//   completer.js   offers the rest of what is typed
//   marks.js       finds tags and placeholders, and what is wrong with them
//   drafter.js     asks for drafts, the nearest rows first
//   teacher.js     sends the confirmed rows to a server that takes corrections
//   results.js     the translated document; tmx.js writes the confirmed segments

import { element, fill } from "../../dom.js";
import { showProblem } from "../../problems.js";
import { say } from "../../words.js";
import { formView } from "../form.js";
import { Project } from "./project.js";
import { StartView, addressOf, idInAddress } from "./start.js";
import { workspaceView } from "./workspace.js";

const FORM_ADDRESS = "#sentences";

export function editorView() {
  const start = new StartView(openProject);
  const form = element("div", { hidden: true }, formView());
  const workspace = element("div");
  const startTab = element("a", { href: "#" }, say("editor.documents"));
  const formTab = element("a", { href: FORM_ADDRESS }, say("editor.sentences"));
  let shown = new AbortController(); // ends the work of the workspace

  function show(project) {
    shown.abort();
    shown = new AbortController();
    form.hidden = location.hash !== FORM_ADDRESS;
    start.view.hidden = Boolean(project) || !form.hidden;
    startTab.ariaCurrent = form.hidden ? "page" : null;
    formTab.ariaCurrent = form.hidden ? null : "page";
    fill(workspace, project && workspaceView(project, shown.signal));
    if (!start.view.hidden) start.listProjects();
  }

  // The address names the project, so a reload comes back to it and each tab may have its own.
  function openProject(project) {
    history.pushState(null, "", addressOf(project.id));
    show(project);
  }

  async function followAddress() {
    const id = idInAddress();
    const project = id && (await Project.load(id).catch(showProblem));
    if (id === idInAddress()) show(project);
  }

  addEventListener("hashchange", followAddress);
  followAddress();
  return [element("nav", { id: "tabs" }, startTab, formTab), start.view, form, workspace];
}
