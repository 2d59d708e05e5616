// The marks in a segment: the document's tags, such as <g1>, and a program's placeholders, such as %s.
//
// The server refuses a translation that has lost a tag. A placeholder is known only by its looks,
// so the visitor may overrule a fault in one.

import { element } from "../../dom.js";

const TAG = /<\/?g\d+>|<x\d+\/>/;
const ELEMENT = /<\/?(?<name>[A-Za-z][\w:.-]*)(?:\s[^<>=]{1,100}=[^<>]{0,500}|\s)?\/?>/;
const PRINTF = /%%|%(?:\d+\$|\(\w+\))?[-+#0-9'*.]{0,9}(?:[hlLqjzt]{0,2}[A-Za-z@]|(?<=\d))/;
const BRACES = /\{\{ ?[\w$.-]{1,60} ?\}\}|\$?\{ ?[\w$.-]{0,60}(?:[:!][^\s{}]{1,20})? ?\}/;
const MARK = new RegExp([TAG, ELEMENT, PRINTF, BRACES].map((pattern) => pattern.source).join("|"), "g");

/** Return the marks of a text, which is `source` or its translation, as { text, start, end, isTag }. */
export function findMarks(text, source) {
  // In "copy <file>", the brackets hold a word to translate.
  const isMark = ({ 0: found, groups }) => found !== "%%" && (!groups.name || /^<\/|\/>$|=/.test(found) || source.includes(`</${groups.name}>`));
  return [...text.matchAll(MARK)].filter(isMark).map(({ 0: found, index }) => (
    { text: found, start: index, end: index + found.length, isTag: TAG.test(found) }
  ));
}

/** Return a translation's faults, as { kind, mark }. A kind is "missing", "extra" or "misplaced". */
export function findFaults(source, translation) {
  const marks = findMarks(translation, source);
  const missing = findMarks(source, source);
  const faults = [];
  for (const mark of marks) {
    // A translation gives numbers to placeholders whose order it changes: %s becomes %2$s.
    const found = missing.findIndex(({ text }) => text === mark.text || text === mark.text.replace(/^%\d+\$/, "%"));
    if (found < 0) faults.push({ kind: "extra", mark });
    else missing.splice(found, 1);
  }
  faults.push(...missing.map((mark) => ({ kind: "missing", mark })));
  const misplaced = !faults.some(({ mark }) => mark.isTag) && findMisplacedTag(marks);
  return misplaced ? [...faults, { kind: "misplaced", mark: misplaced }] : faults;
}

/** Return a text as children for `element`, with each mark in an element of its own. */
export function highlightMarks(text, source) {
  const marks = findMarks(text, source);
  const parts = marks.map((mark, number) => [text.slice(marks[number - 1]?.end, mark.start), element("mark", {}, mark.text)]);
  return [parts, text.slice(marks.at(-1)?.end)];
}

function findMisplacedTag(marks) {
  const opened = [];
  for (const mark of marks.filter(({ isTag }) => isTag)) {
    if (mark.text.startsWith("<g")) opened.push(mark.text);
    if (mark.text.startsWith("</") && opened.pop() !== mark.text.replace("/", "")) return mark;
  }
  return null;
}
