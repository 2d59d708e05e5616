// Work that takes time. Each Job goes on by itself, whatever the others do.

import { button, element, fill } from "./dom.js";
import { Problem, hideProblem, showProblem } from "./problems.js";
import { request } from "./requests.js";
import { say } from "./words.js";

const MILLISECONDS_BETWEEN_PINGS = 2000;
const MILLISECONDS_TO_ANSWER_A_PING = 8000;

export class Job {
  #controller = null; // of the work that is under way
  #status = element("span", { role: "status" });
  #cancelButton;

  /** Put `view` in the page: it has the status and the button that cancels. */
  constructor(cancelLabel = say("job.cancel")) {
    this.#cancelButton = button(cancelLabel, () => this.cancel(), { class: "cancel", hidden: true });
    this.view = element("span", { class: "job" }, this.#cancelButton, this.#status);
  }

  get isRunning() {
    return this.#controller !== null;
  }

  /** Call `work(signal)`, in place of this job's earlier work, and show the error that it throws. */
  async start(work) {
    this.cancel();
    hideProblem();
    const controller = new AbortController();
    this.#setState(controller, say("job.working"));
    const began = Date.now();
    const timer = setInterval(() => this.#watch(controller, began), MILLISECONDS_BETWEEN_PINGS);
    try {
      await work(controller.signal);
    } catch (error) {
      if (controller === this.#controller) showProblem(error);
    }
    clearInterval(timer);
    if (controller === this.#controller) this.#setState(null);
  }

  cancel() {
    this.#controller?.abort();
    this.#setState(null);
  }

  #setState(controller, status) {
    this.#controller = controller;
    this.#cancelButton.hidden = !controller;
    fill(this.#status, status);
  }

  // A server that is only busy still answers /health.
  async #watch(controller, began) {
    if (controller !== this.#controller) return;
    fill(this.#status, say("job.still_working", { seconds: Math.round((Date.now() - began) / 1000) }));
    const signal = AbortSignal.timeout(MILLISECONDS_TO_ANSWER_A_PING);
    await request("health", { signal }).catch(() => controller.abort(new Problem(say("problem.unreachable"))));
  }
}
