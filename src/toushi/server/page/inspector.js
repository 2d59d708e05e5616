// "Look inside": the inspector's page for one input, in a panel under its answer.

import { button, element, fill } from "./dom.js";
import { postInputs } from "./inputs.js";
import { Job } from "./job.js";
import { language, say } from "./words.js";

const job = new Job();
let panel = null; // one at a time, since an inspection is costly

/** Return a button that opens the panel at the end of `place`. `remark` is shown above it. */
export function inspectButton(place, input, options, remark) {
  return button(say("inspector.look"), () => job.start((signal) => inspect(place, input, options, remark, signal)), { class: "look" });
}

/** Close the panel, and give up its work, if it is inside this element. */
export function closeInspectorIn(parent) {
  if (!parent.contains(panel)) return;
  job.cancel();
  panel.remove();
}

async function inspect(place, input, options, remark, signal) {
  panel?.remove();
  const mine = element("section", { id: "inside" }, job.view);
  panel = mine;
  place.append(mine);
  mine.scrollIntoView({ block: "nearest" });
  const html = await postInputs(`inspect?lang=${language}`, [input], options, { signal, as: "text" }).catch((error) => {
    mine.remove();
    throw error;
  });
  // The inspector's scripts are inline, so they run in a sandbox that has a policy of its own.
  const onload = () => frame.contentWindow.postMessage(html, "*");
  const frame = element("iframe", { src: "page/frame.html", title: say("inspector.title") });
  frame.addEventListener("load", onload, { once: true });
  const heading = element("div", { class: "row" }, element("h3", {}, say("inspector.title")), button(say("page.close"), () => mine.remove()));
  const { top } = mine.getBoundingClientRect();
  fill(mine, heading, remark && element("p", {}, remark), frame);
  if (top >= 0 && top <= innerHeight) mine.scrollIntoView({ block: "nearest" }); // unless the visitor has gone elsewhere
}
