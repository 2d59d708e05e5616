// The view that suits any run: a form for texts or a file, and the answers under it.

import { answerView, textOf } from "../answers.js";
import { copyButton } from "../clipboard.js";
import { button, element, fill, isEnter } from "../dom.js";
import { postInputs } from "../inputs.js";
import { closeInspectorIn } from "../inspector.js";
import { Job } from "../job.js";
import { OptionFields } from "../options.js";
import { run } from "../run.js";
import { say } from "../words.js";
import { FileFields, TextField } from "./fields.js";

export function formView() {
  const fields = run.upload ? new FileFields() : new TextField();
  const options = new OptionFields();
  const job = new Job();
  const answers = element("div", { id: "answers" });
  // The example has a job and a place of its own, so it ends no work and replaces no answer.
  const exampleJob = new Job();
  const exampleAnswers = element("div", { id: "example-answers" });

  const onsubmit = (event) => {
    event.preventDefault();
    job.start(async (signal) => {
      const chosen = options.read();
      const inputs = await fields.read();
      signal.throwIfAborted();
      exampleJob.cancel();
      clear(exampleAnswers);
      await answerAll(answers, inputs, chosen, signal);
    });
  };
  const onkeydown = (event) => {
    if (isEnter(event) && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  const tryExample = () => exampleJob.start((signal) => answerAll(exampleAnswers, fields.offerExample(), options.read(), signal));

  const hasExample = Boolean(run.example.text || run.example.file_name);
  const buttons = element("div", { class: "row" },
    element("button", { id: "go", class: "primary" }, say("form.run")),
    hasExample && button(say("page.try_example"), tryExample, { id: "example" }),
    job.view, exampleJob.view);
  return [element("form", { novalidate: true, onsubmit, onkeydown }, fields.view, buttons, options.view), exampleAnswers, answers];
}

/** Fill `list` with an answer for each input, a batch at a time. */
async function answerAll(list, inputs, options, signal) {
  const lines = []; // each answer on the line of its input, so that a copy keeps the blank lines
  const count = element("span", { class: "count" });
  const summary = element("div", { class: "row remarks", hidden: true }, count, copyButton(() => lines.join("\n"), say("form.copy_all")));
  clear(list);
  list.append(summary);
  for (let start = 0; start < inputs.length; start += run.limits.inputs) {
    const batch = inputs.slice(start, start + run.limits.inputs);
    const { outputs, details } = await postInputs("predict", batch, options, { signal });
    for (const [index, input] of batch.entries()) {
      lines[input.line ?? 0] = textOf(outputs[index], details[index]);
      list.append(answerView(input, options, outputs[index], details[index]));
    }
    fill(count, say("form.answered", { done: start + batch.length, total: inputs.length }));
    summary.hidden = inputs.length === 1;
  }
}

function clear(list) {
  closeInspectorIn(list);
  fill(list);
}
