// Call the server. A failure is thrown as a Problem, and an abort as the reason of its signal.

import { Problem } from "./problems.js";
import { fromServer, hasWords, say } from "./words.js";

/**
 * await request("predict", { body: { inputs }, signal })
 *
 * A body is an object for JSON, or FormData. `as` is "json", "text" or "blob". A route has no
 * leading slash, so that the page also works under a reverse proxy's path.
 */
export async function request(route, { as = "json", ...settings } = {}) {
  const response = await send(route, settings);
  return await overNetwork(response[as](), settings.signal);
}

/** Yield each line of JSON in a response, as soon as it has come. */
export async function* requestLines(route, settings) {
  const response = await send(route, settings);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { done, value } = await overNetwork(reader.read(), settings.signal);
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

async function send(route, { body, signal, method = body ? "POST" : "GET" }) {
  const headers = { "Toushi-Page": "1" }; // asks for messages in every language, and for a visitor
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  }
  const response = await overNetwork(fetch(route, { method, headers, body, signal }), signal);
  if (!response.ok) throw new Problem(await describeRefusal(response), response.status);
  return response;
}

async function overNetwork(promise, signal) {
  const [{ status, value }] = await Promise.allSettled([promise]);
  signal?.throwIfAborted();
  if (status === "rejected") throw new Problem(say("problem.unreachable"));
  return value;
}

async function describeRefusal(response) {
  const key = `problem.status_${response.status}`;
  if (hasWords(key)) return say(key);
  const body = await response.json().catch(() => ({}));
  const cause = body.detail ?? body.error;
  return cause ? fromServer(cause) : say("problem.server_failed");
}
