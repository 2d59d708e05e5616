// Text in the visitor's language. The switch changes it in place, so that nothing is lost.

import { run } from "./run.js";

export const LANGUAGE_NAMES = { en: "English", zh: "中文" };
const STORAGE_KEY = "toushi.language";
const phrases = new WeakMap(); // of each text node or attribute that shows one

export let language = chooseLanguage();
document.documentElement.lang = language;

/** Text that follows the switch. `element` takes one wherever it takes a string. */
export class Phrase {
  /** `toString` returns the text in the current language. */
  constructor(toString) {
    this.toString = toString;
  }
}

/** Return the text that words.toml has under "section.key". A value may be another Phrase. */
export function say(key, values = {}) {
  if (!hasWords(key)) throw new Error(`words.toml has no ${key}`);
  const format = (value) => (typeof value === "number" ? value.toLocaleString(language) : String(value));
  return new Phrase(() => run.words[key][language].replace(/{(\w+)}/g, (_, name) => format(values[name])));
}

export function hasWords(key) {
  return key in run.words;
}

/** Return a notice or an error of the server, which sends it to this page in every language. */
export function fromServer(message) {
  return new Phrase(() => message[language] ?? String(message));
}

/** Give a text node or an attribute its text, and return it. */
export function setText(node, text) {
  if (text instanceof Phrase) phrases.set(node, text);
  node.nodeValue = String(text);
  return node;
}

/** Change the language of all that is in the document now, and remember the choice. */
export function setLanguage(code) {
  language = code;
  document.documentElement.lang = code;
  translateTree(document.body);
  useStorage((storage) => storage.setItem(STORAGE_KEY, code));
}

function translateTree(node) {
  if (phrases.has(node)) node.nodeValue = String(phrases.get(node));
  for (const part of [...(node.attributes ?? []), ...node.childNodes]) translateTree(part);
}

function chooseLanguage() {
  const chosen = useStorage((storage) => storage.getItem(STORAGE_KEY));
  const ofBrowser = navigator.languages.map((tag) => tag.split("-")[0].toLowerCase());
  return [chosen, run.lang, ...ofBrowser, "en"].find((code) => code in LANGUAGE_NAMES);
}

function useStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null; // a browser that blocks cookies blocks this too
  }
}
