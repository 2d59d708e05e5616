// Write confirmed rows as TMX 1.4. This needs no server, so the work can always be taken away.

import { run } from "../../run.js";

const [SOURCE, TARGET] = run.likely_languages.length ? run.likely_languages.map((code) => code.replaceAll("_", "-")) : ["x-source", "x-target"];
const TAG = /(<\/?g\d+>|<x\d+\/>)/;
const NOT_IN_XML = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g;

export function writeTmx(rows) {
  const units = new Set(rows.map(writeUnit)); // a repeated segment is one unit
  return `<?xml version="1.0" encoding="UTF-8"?>
<tmx version="1.4">
<header creationtool="toushi" creationtoolversion="${run.version}" segtype="paragraph" o-tmf="toushi" adminlang="en" srclang="${escapeXml(SOURCE)}" datatype="plaintext"/>
<body>
${[...units].join("\n")}
</body>
</tmx>
`;
}

function writeUnit({ segment, output }) {
  const context = segment.context && `<prop type="x-context">${escapeXml(segment.context)}</prop>`;
  return `<tu>${context}${writeVariant(SOURCE, segment.text)}${writeVariant(TARGET, output)}</tu>`;
}

function writeVariant(language, text) {
  const parts = text.split(TAG).map((part, place) => (place % 2 ? writeTag(part) : escapeXml(part)));
  return `<tuv xml:lang="${escapeXml(language)}"><seg>${parts.join("")}</seg></tuv>`;
}

// Other tools take these for the document's formatting, and not for text.
function writeTag(tag) {
  const [number] = tag.match(/\d+/);
  if (tag.startsWith("<g")) return `<bpt i="${number}" x="${number}"/>`;
  return tag.startsWith("</") ? `<ept i="${number}"/>` : `<ph x="${number}"/>`;
}

function escapeXml(text) {
  return text.replace(NOT_IN_XML, "").replace(/[&<>"\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
