// Make elements. A string always becomes a text node, so a user's text is never read as markup.

import { Phrase, setText } from "./words.js";

const SVG_TAGS = new Set(["svg", "rect", "text", "path"]);

/**
 * element("button", { class: "small", onclick }, say("page.close"))
 *
 * An attribute or a child that is false, null or undefined is left out. Children may be in lists.
 * The content security policy forbids the attribute `style`: use a class, or `made.style`.
 */
export function element(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes).filter(([, value]) => isGiven(value))) {
    if (name.startsWith("on")) {
      made.addEventListener(name.slice(2), value);
    } else {
      made.setAttribute(name, value === true ? "" : value);
      if (value instanceof Phrase) setText(made.getAttributeNode(name), value);
    }
  }
  fill(made, children);
  return made;
}

/** Replace an element's children with these, which are as for `element`. */
export function fill(parent, ...children) {
  const toNode = (child) => (child instanceof Node ? child : setText(new Text(), child));
  parent.replaceChildren(...children.flat(Infinity).filter(isGiven).map(toNode));
}

export function button(label, onclick, attributes = {}) {
  return element("button", { type: "button", onclick, ...attributes }, label);
}

/** Return a table, whose first column names the rows. */
export function table(rows, header) {
  const line = ([first, ...rest], tag) => element("tr", {}, element("th", {}, first), rest.map((cell) => element(tag, {}, cell)));
  return element("div", { class: "scroll" }, element("table", {}, header && line(header, "th"), rows.map((row) => line(row, "td"))));
}

/** Return whether a key press is Enter, and not an input method's choice of a word. */
export function isEnter(event) {
  // Safari ends the composition before this event, and marks the event only by its key code.
  return event.key === "Enter" && !event.isComposing && event.keyCode !== 229;
}

function isGiven(value) {
  return value !== false && value !== null && value !== undefined;
}
