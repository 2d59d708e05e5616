// The inspector's controls. `data` is what the model recorded.

const { words } = data;
let pass, steps, attentions, lastStack, chosen; // of the pass that is shown
const number = (value, digits = 3) => value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const headTitle = (layer, head) => say("head_of", { layer: attentions[chosen.kind].layers[layer].number, head: head + 1 });
const toggle = (pressed, onclick, ...children) => element("button", { "aria-pressed": pressed, onclick }, ...children);
const options = (labels) => labels.map((label, value) => element("option", { value }, label));
let moveMark;

// `heads` says whose weights these are.
function drawWeights(attention, weights, query, heads) {
  const { overlay, timeline } = pass;
  const title = `${attention.title} · ${heads} · ${query + 1} ${attention.queries[query]}`;
  if (timeline) return [savableFigure(timelinePlot(timeline, weights, query, words), title)];
  if (overlay?.stack !== attention.keyStack) return [tokenRibbon(attention.keys, weights)];
  const end = overlay.first + overlay.grid ** 2;
  const patches = weights.slice(overlay.first, end);
  const others = (list) => [...list.slice(0, overlay.first), ...list.slice(end)];
  return [
    savableFigure(pictureOverlay(overlay, patches), title, { class: "overlay" }),
    tokenRibbon([words.picture, ...others(attention.keys)], [sum(patches), ...others(weights)]),
  ];
}

function stepName({ about, chosen }) {
  return about ? `${about} → ${chosen}` : chosen;
}

// A rare token's probability must not read as zero.
function probabilityText(share) {
  return share < 0.0005 ? "<0.1%" : percent(share);
}

function showKind(kind) {
  const attention = attentions[kind];
  const { heads, layers } = attention;
  const last = attention.queryStack === lastStack && steps.length;
  find("rows-how").hidden = attention.queryStack !== "decoder";
  Object.assign(chosen, { kind, query: last ? steps[chosen.step].position : 0 });
  fill("kinds", attentions.map(({ title }, n) => toggle(n === kind, () => showKind(n), title)));
  const waiting = [];
  const rows = range(layers.length).flatMap((layer) => [
    element("span", {}, say("layer_n", { n: layers[layer].number })),
    ...range(heads).map((head) => {
      const canvas = element("canvas");
      const button = toggle(false, () => showHead(layer, head), canvas);
      button.title = headTitle(layer, head);
      button.classList.toggle("removed", isRemoved(attention, layer, head));
      waiting.push(() => paint(canvas, attention.matrix(layer, head)));
      return button;
    }),
  ]);
  fill("overview", element("span", {}, words.head), range(heads).map((n) => element("span", {}, String(n + 1))), rows);
  find("overview").style.gridTemplateColumns = `max-content repeat(${heads}, minmax(0, 7rem))`;
  (function paintSome() { // a few at a time, so that the page answers at once
    const until = performance.now() + 40;
    while (waiting.length && performance.now() < until) waiting.shift()();
    find("overview").ariaBusy = waiting.length > 0;
    if (waiting.length && attentions[chosen.kind] === attention) setTimeout(paintSome);
  })();
  const numberedOptions = (labels) => options(labels.map((label, n) => `${n + 1}  ${label}`));
  fill("query", numberedOptions(attention.queries));
  fill("key", numberedOptions(attention.keys));
  showHead(...strongestHead(attention));
}

function showHead(layer, head) {
  const attention = attentions[chosen.kind];
  Object.assign(chosen, { layer, head });
  find("overview").querySelectorAll("button").forEach((button, n) => {
    button.ariaPressed = n === layer * attention.heads + head;
  });
  let svg;
  [svg, moveMark] = heatMap(attention.matrix(layer, head), attention.queries, attention.keys, showCell);
  fill("map-title", headTitle(layer, head), " ", element("code", {}, headName(attention, layer, head)));
  find("removed").hidden = !isRemoved(attention, layer, head);
  fill("map", savableFigure(svg, `${attention.title} · ${headTitle(layer, head)}`));
  showRow(chosen.query);
}

function showRow(query) {
  showCell(query, argmax(attentions[chosen.kind].row(chosen.layer, chosen.head, query).weights));
}

function showCell(query, key) {
  const attention = attentions[chosen.kind];
  const row = attention.row(chosen.layer, chosen.head, query);
  Object.assign(chosen, { query, key });
  find("query").value = query;
  find("key").value = key;
  moveMark(query, key);
  fill("looked-title", say("looks_at", { token: attention.queries[query] }));
  fill("looked", drawWeights(attention, row.weights, query, headTitle(chosen.layer, chosen.head)));
  revealStrongest(find("looked"));
  fill("arithmetic-title", say("arithmetic", { query: attention.queries[query], key: attention.keys[key] }));
  fill("arithmetic", arithmetic(attention, row));
}

function arithmetic(attention, { weights, largest, total }) {
  const { layer, head, query, key } = chosen;
  const { width, weights: isRecorded } = attention.layers[layer];
  const result = (id, value) => element("output", { id }, number(value, 4));
  if (isRecorded) return [element("li", {}, words.own_formula, " ", result("weight", weights[key]))];
  const q = attention.vector("query", layer, head, query);
  const k = attention.vector("key", layer, head, key);
  const products = q.map((value, i) => value * k[i]);
  const dot = sum(products);
  const score = dot / Math.sqrt(width);
  const allowed = attention.allows(layer, query, key);
  const bias = attention.bias(layer, head, query, key);
  const line = (name, values, attributes = {}) =>
    element("tr", attributes, element("th", {}, name), values.map((value) => element("td", {}, number(value))));
  const table = (...rows) => element("div", { class: "scroll" }, element("table", {}, ...rows));
  const item = (name, ...parts) => element("li", {}, element("b", {}, words[name]), " ", ...parts);

  const ranked = range(weights.length).sort((a, b) => weights[b] - weights[a]);
  const shown = [...new Set([...ranked.slice(0, 3), key])];
  const rest = ranked.filter((n) => !shown.includes(n));
  const values = range(weights.length).map((n) => attention.vector("value", layer, head, n));
  const weightedSum = (keys) => q.map((_, i) => sum(keys.map((n) => weights[n] * values[n][i])));
  const masked = allowed ? number(score + bias) : "−∞";
  return [
    item("dot", say("dot_how", { n: width }), " ", result("dot", dot),
      table(line("q", q), line("k", k), line("q × k", products, { class: "total" }))),
    item("scale", `${number(dot, 4)} ÷ √${width} = `, result("score", score)),
    attention.layers[layer].bias
      ? item("bias", say("bias_how", { offset: key - query }), ` ${number(score, 4)} ${bias < 0 ? "−" : "+"} ${number(Math.abs(bias), 4)} = `,
        result("biased", score + bias))
      : [],
    item("mask", element("span", { id: "mask" }, words[allowed ? "allowed" : "hidden"])),
    item("softmax", `exp(${masked} − ${largest < 0 ? `(${number(largest)})` : number(largest)}) ÷ ${number(total, 4)} = `,
      result("weight", weights[key]), element("br"), words.softmax_how),
    item("mix", words.mix_how, table(
      shown.map((n) => line(`${number(weights[n])} × v(${clip(attention.keys[n], 16)})`, weightedSum([n]), n === key ? { class: "chosen" } : {})),
      rest.length ? line(say("others", { n: rest.length }), weightedSum(rest)) : [],
      line(words.head_output, weightedSum(ranked), { class: "total", id: "head-output" }))),
  ];
}

function showStep(step) {
  chosen.step = Math.min(Math.max(step, 0), steps.length - 1);
  const { position, alternatives, probability, chosen: token } = steps[chosen.step];
  const isListed = probability === null || alternatives.some(([name]) => name === token);
  const listed = isListed ? alternatives : [...alternatives, [token, probability]];
  const queries = (attention) => (pass.averagesPositions ? range(attention.queries.length) : [position]);
  find("tokens").querySelectorAll("button").forEach((button, n) => (button.ariaPressed = n === chosen.step));
  fill("alternatives", listed.map(([name, chance]) => element("tr", name === token ? { class: "chosen" } : {},
    element("th", {}, clip(name, 30)), element("td", {}, probabilityText(chance)),
    element("td", {}, element("div", { class: "bar", style: `width: ${100 * chance}%` })))));
  const layer = +find("step-layer").value; // 0 stands for all
  const heads = find("step-layer").selectedOptions[0].text;
  const chosenLayers = ({ layers }) => range(layers.length).filter((n) => !layer || layers[n].number === layer);
  fill("step-looked", lastStackAttentions().filter((attention) => chosenLayers(attention).length).flatMap((attention) => [
    element("h3", {}, attention.title),
    ...drawWeights(attention, attention.meanRow(chosenLayers(attention), queries(attention)), position, heads),
  ]));
  revealStrongest(find("step-looked"));
  if (attentions[chosen.kind]?.queryStack === lastStack) showRow(position);
}

// The attentions of the stack that makes the choices.
function lastStackAttentions() {
  return attentions.filter(({ queryStack }) => queryStack === lastStack).reverse();
}

function showPass(index) {
  pass = data.passes[index];
  steps = pass.steps;
  attentions = pass.attentions.map((recorded) => new Attention(recorded, pass.rows, pass.labels));
  lastStack = pass.lastStack;
  chosen = { kind: 0, layer: 0, head: 0, query: 0, key: 0, step: 0 };
  passButtons.forEach((button, n) => (button.ariaPressed = n === index));
  fill("pass", document.querySelectorAll("template")[index].content.cloneNode(true));

  if (attentions.length) {
    find("query").onchange = find("key").onchange = () => showCell(+find("query").value, +find("key").value);
    showKind(strongestKind());
  }
  if (steps.length) {
    const chance = (step) => (data.sampled ? element("small", {}, probabilityText(step.probability)) : []);
    fill("tokens", steps.map((step, n) => toggle(false, () => showStep(n), stepName(step), chance(step))));
    const numbers = new Set(lastStackAttentions().flatMap(({ layers }) => layers.map((layer) => layer.number)));
    fill("step-layer", options([words.all_layers]), [...numbers].map((n) => element("option", { value: n }, say("layer_n", { n }))));
    find("step-layer").hidden = find("step-looked").hidden = !numbers.size;
    find("step-layer").onchange = () => showStep(chosen.step);
    find("previous").onclick = () => showStep(chosen.step - 1);
    find("next").onclick = () => showStep(chosen.step + 1);
    showStep(0);
    if (pass.lens.length) showLens();
  }
  if (pass.effects) showEffects(-1);
  if (pass.effects && steps.length) {
    fill("effects-of", options([words.whole_output, ...steps.map((step, n) => `${n + 1}  ${stepName(step)}`)]));
    find("effects-of").onchange = (event) => showEffects(event.target.value - 1);
  }
  offerToSaveFigures();
}

const passButtons = document.querySelectorAll("#passes button");
passButtons.forEach((button, index) => (button.onclick = () => showPass(index)));
if (data.passes.length) showPass(0);
