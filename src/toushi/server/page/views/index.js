// Which view a run gets. A view is a function that returns the elements under the introduction.
//
// To give a kind of run its own view:
//   1. Write views/NAME.js, or a folder views/NAME/. Import any style sheet of its own in page.css.
//   2. Put its English in words.toml, under [NAME], and its Chinese in messages/zh.po.
//   3. Choose it below, by an ability of the run. Those are the fields of `RunInfo`.

import { chatView } from "./chat.js";
import { editorView } from "./editor/index.js";
import { formView } from "./form.js";

export function chooseView(run) {
  if (run.converses) return chatView;
  if (run.translates) return editorView;
  return formView;
}
