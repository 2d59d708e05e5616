// An input of the run, { text } or { file, text, encoding }, as /predict and /inspect take it.

import { Problem } from "./problems.js";
import { request } from "./requests.js";
import { Phrase } from "./words.js";

/** Post texts, or one file with any question about it. `settings` are those of `request`. */
export async function postInputs(route, inputs, options, settings) {
  try {
    return await request(route, { body: buildBody(inputs, options), ...settings });
  } catch (error) {
    throw error instanceof Problem ? new Problem(nameFile(error.phrase, inputs[0]), error.status) : error;
  }
}

/** Put the file's own name in a message. The server calls it "upload 1", with its ending. */
export function nameFile(phrase, { file }) {
  return file ? new Phrase(() => String(phrase).replace(/upload 1(\.[a-z0-9]+)*/g, () => file.name)) : phrase;
}

function buildBody(inputs, options) {
  const { file, text, encoding } = inputs[0];
  if (!file) return { inputs: inputs.map((input) => input.text), ...options };
  const form = new FormData();
  form.append("files", file);
  if (text) form.append("questions", text);
  if (encoding) form.append("encoding", encoding);
  for (const [name, value] of Object.entries(options)) form.append(name, value);
  return form;
}
