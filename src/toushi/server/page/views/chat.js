// The view of a run that converses. The page keeps the conversation, and the server keeps nothing.

import { copyButton } from "../clipboard.js";
import { button, element, fill, isEnter } from "../dom.js";
import { closeInspectorIn, inspectButton } from "../inspector.js";
import { Job } from "../job.js";
import { OptionFields } from "../options.js";
import { Problem } from "../problems.js";
import { requestLines } from "../requests.js";
import { run } from "../run.js";
import { fromServer, say } from "../words.js";

// A phone's keyboard has no Shift+Enter, so there Enter starts a line, and only the button sends.
const ENTER_SENDS = !matchMedia("(pointer: coarse)").matches;

export function chatView() {
  let conversation = newConversation();
  const job = new Job(say("chat.stop"));
  const options = new OptionFields();
  const log = element("div", { id: "conversation", role: "log" });
  const field = element("textarea", {
    name: "text", rows: 2, dir: "auto", autofocus: true, "aria-label": say("chat.message"),
    placeholder: ENTER_SENDS ? say("chat.keys") : say("chat.message"),
    onkeydown(event) {
      if (!(ENTER_SENDS && isEnter(event)) || event.shiftKey) return;
      event.preventDefault();
      sendTyped();
    },
  });

  function sendTyped() {
    const text = field.value;
    if (job.isRunning || !text.trim()) return;
    field.value = "";
    send(text, () => (field.value = [text, field.value].filter(Boolean).join("\n")));
  }

  /** `takeBack` is called if the message gets no answer at all. */
  function send(text, takeBack) {
    job.start(async (signal) => {
      const exchange = new Exchange(text);
      try {
        await exchange.ask(log, conversation, { max_new_tokens: run.limits.new_tokens, ...options.read() }, signal);
      } finally {
        if (!exchange.isAnswered) takeBack?.();
      }
    });
  }

  function startAgain() {
    job.cancel();
    closeInspectorIn(log);
    conversation = newConversation();
    fill(log);
    field.focus();
  }

  const examples = run.example.text.split("\n").filter(Boolean);
  const tryExample = () => job.isRunning || send(examples[log.childElementCount % examples.length]);
  const buttons = element("div", { class: "row" },
    button(say("chat.send"), sendTyped, { id: "go", class: "primary" }),
    examples.length > 0 && button(say("page.try_example"), tryExample, { id: "example" }),
    button(say("chat.new"), startAgain, { id: "new" }),
    job.view);
  return [log, element("div", { id: "composer" }, field, buttons), options.view];
}

/** Its `messages` are those that the model still reads. */
function newConversation() {
  return { messages: [], hasForgotten: false };
}

/** One message of the visitor, and its answer. */
class Exchange {
  isAnswered = false; // at least in part
  #question;
  #answer = { role: "assistant", content: "" };
  #output = element("p", { class: "text output", dir: "auto" });
  #answerView = element("section", { class: "answer", "aria-busy": "true" }, this.#output);

  constructor(text) {
    this.#question = { role: "user", content: text };
  }

  /** Show the exchange in `log`, and add it to the conversation. An answer that is stopped counts too. */
  async ask(log, conversation, options, signal) {
    const { messages } = conversation;
    const limit = run.limits.characters;
    if ([...this.#question.content].length > limit) throw new Problem(say("problem.text_too_long", { limit }));
    const view = element("div", {}, element("p", { class: "text question", dir: "auto" }, this.#question.content), this.#answerView);
    log.append(view);
    scrollToEnd();
    const body = { messages: [...messages, this.#question], ...options };
    let notices = [say("chat.stopped")];
    try {
      const end = await this.#receive(requestLines("chat", { body, signal }));
      this.isAnswered = true;
      messages.splice(0, end.forgotten);
      notices = end.notices.map(fromServer);
      if (end.forgotten && !conversation.hasForgotten) notices.push(say("chat.forgot"));
      conversation.hasForgotten ||= end.forgotten > 0;
    } finally {
      if (this.isAnswered) {
        messages.push(this.#question, this.#answer);
        followEnd(() => this.#finish(notices, options, body.messages.length === 1));
      } else {
        view.remove();
      }
    }
  }

  /** Show the text as it comes, and return the server's last line. */
  async #receive(lines) {
    for await (const line of lines) {
      if (line.error) throw new Problem(fromServer(line.error));
      if (line.notices) return line;
      this.isAnswered = true;
      this.#answer.content += line.text;
      followEnd(() => this.#output.append(line.text));
    }
    throw new Problem(say("problem.unreachable"));
  }

  #finish(notices, options, isFirst) {
    const view = this.#answerView;
    const input = { text: this.#question.content };
    view.removeAttribute("aria-busy");
    view.append(
      ...notices.map((notice) => element("p", { class: "notice" }, notice)),
      element("div", { class: "row remarks" },
        copyButton(() => this.#answer.content),
        inspectButton(view, input, options, !isFirst && say("chat.inspected_alone"))));
  }
}

/** Make a change that lengthens the page. Scroll along, unless the visitor is reading further up. */
function followEnd(change) {
  const wasAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 100;
  change();
  if (wasAtEnd) scrollToEnd();
}

function scrollToEnd() {
  scrollTo(0, document.documentElement.scrollHeight);
}
