// The fields for those options of `predict` that a visitor may set.

import { element } from "./dom.js";
import { Problem } from "./problems.js";
import { run } from "./run.js";
import { hasWords, say } from "./words.js";

export class OptionFields {
  constructor(options = run.options) {
    this.fields = new Map(options.map((option) => [option, makeField(option)]));
    const labels = [...this.fields].map(([option, field]) =>
      element("label", {}, option.kind === "switch" ? [field, " ", labelOf(option)] : [labelOf(option), " ", field]));
    this.view = element("details", { id: "options", hidden: !options.length },
      element("summary", {}, say("options.title")), element("div", { class: "row" }, labels));
  }

  /** Return the options that the visitor has changed, or throw a Problem. */
  read() {
    const values = {};
    for (const [option, field] of this.fields) {
      if (!field.checkValidity()) {
        this.view.open = true;
        throw new Problem(describeRange(option));
      }
      if (option.kind === "switch" && field.checked !== option.default) values[option.name] = field.checked;
      if (option.kind !== "switch" && field.value) values[option.name] = field.valueAsNumber;
    }
    return values;
  }
}

function makeField({ name, kind, default: checked, min, max }) {
  if (kind === "switch") return element("input", { type: "checkbox", name, checked });
  return element("input", { type: "number", name, min, max, step: kind === "int" ? 1 : "any", placeholder: say("options.default") });
}

function labelOf({ name, help }) {
  return hasWords(`option.${name}`) ? say(`option.${name}`) : help;
}

function describeRange(option) {
  const { min, max } = option;
  const range = max === null ? say("options.at_least", { min }) : say("options.between", { min, max });
  const values = { name: labelOf(option), range };
  return option.kind === "int" ? say("options.needs_whole_number", values) : say("options.needs_number", values);
}
