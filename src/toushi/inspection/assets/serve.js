// The form of the server's page. One piece of work is under way at a time, and a new one ends it.

const { words, limits, example } = data;
const form = document.querySelector("form");
const fields = form.elements;
const SECONDS_TO_ANSWER_A_PING = 8;
let current = new AbortController();

// An error whose message is fit for the user.
class Problem extends Error {}

async function work(steps) {
  current.abort();
  const mine = new AbortController();
  current = mine;
  const began = Date.now();
  const timer = setInterval(() => watch(mine, began), 2000);
  find("problem").hidden = true;
  find("cancel").hidden = false;
  fill("status", words.working);
  try {
    await steps(mine.signal);
  } catch (error) {
    const cause = mine.signal.aborted ? mine.signal.reason : error;
    if (mine === current) {
      fill("problem", cause instanceof Problem ? cause.message : words.unreachable);
      find("problem").hidden = false;
    }
  }
  clearInterval(timer);
  if (mine === current) {
    find("cancel").hidden = true;
    fill("status");
  }
}

// A server that is merely busy still answers /health.
async function watch(mine, began) {
  if (mine === current) fill("status", say("still_working", { seconds: Math.round((Date.now() - began) / 1000) }));
  await fetch("health", { signal: AbortSignal.timeout(1000 * SECONDS_TO_ANSWER_A_PING) }).catch(() => mine.abort());
}

async function post(route, inputs, options, signal) {
  const { file, text } = inputs[0];
  let sent = { headers: { "Content-Type": "application/json" }, body: JSON.stringify({ inputs: inputs.map((one) => one.text), ...options }) };
  if (file) {
    sent = { body: new FormData() };
    for (const entry of Object.entries({ files: file, ...(text && { questions: text }), ...options })) sent.body.append(...entry);
  }
  const response = await fetch(`${route}?lang=${document.documentElement.lang}`, { method: "POST", signal, ...sent });
  const body = await response.text();
  signal.throwIfAborted();
  if (response.status === 400) throw new Problem(nameTheFile(JSON.parse(body).detail, inputs[0]));
  if (!response.ok) throw new Problem(words[`status_${response.status}`] ?? words.failed);
  return body;
}

function chosenInputs() {
  if (fields.files) {
    const file = fields.files.files[0];
    const text = fields.questions?.value;
    if (file.size > limits.body_bytes) throw new Problem(words.status_413);
    return [{ file, text, label: text ?? file.name }];
  }
  const lines = fields.text.value.toWellFormed().split("\n");
  const long = lines.findIndex((line) => [...line].length > limits.characters);
  if (long >= 0) throw new Problem(say("too_long", { line: long + 1, most: limits.characters.toLocaleString("en") }));
  if (!fields.text.value.trim()) throw new Problem(words.lines);
  return lines.filter((line) => line.trim()).map((text) => ({ text, label: text }));
}

function chosenOptions() {
  const isSet = (field) => (field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== "");
  const set = [...find("options").querySelectorAll("input")].filter(isSet);
  return Object.fromEntries(set.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.valueAsNumber]));
}

async function answer(signal) {
  fill("answers");
  fill("inside");
  const inputs = chosenInputs();
  const options = chosenOptions();
  const lookAt = (input) => () => work((signal) => inspect(input, options, signal).then(() => find("inside").scrollIntoView()));
  for (let start = 0; start < inputs.length; start += limits.inputs) {
    const some = inputs.slice(start, start + limits.inputs);
    const { outputs, details } = JSON.parse(await post("predict", some, options, signal));
    find("answers").append(...some.map((input, n) => answerView(input, outputs[n], details[n], lookAt(input))));
  }
  await inspect(inputs[0], options, signal);
}

async function inspect(input, options, signal) {
  fill("inside");
  const onload = ({ target: frame }) => {
    const body = frame.contentDocument.body;
    body.querySelector("header")?.remove();
    body.style.padding = 0;
    new ResizeObserver(() => (frame.style.height = `${body.scrollHeight + 40}px`)).observe(body);
  };
  const srcdoc = await post("inspect", [input], options, signal);
  fill("inside", element("h2", {}, words.inside), element("iframe", { srcdoc, title: words.inside, onload }));
}

function useExample() {
  const typed = fields.text ?? fields.questions;
  if (typed) typed.value = example.text;
  if (fields.files) {
    const chosen = new DataTransfer();
    const type = example.file_name.endsWith(".png") ? "image/png" : "text/csv";
    chosen.items.add(new File([unpack(example.content)], example.file_name, { type }));
    fields.files.files = chosen.files;
  }
  form.requestSubmit();
}

form.onsubmit = (event) => {
  event.preventDefault();
  work(answer);
};
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
find("cancel").onclick = () => current.abort(new Problem(words.cancelled));
find("example")?.addEventListener("click", useExample);
