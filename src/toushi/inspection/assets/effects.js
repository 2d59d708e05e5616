// What the model does without each head, and without its later layers.

function headName(attention, layer, head) {
  return `${attention.kind}.${attention.layers[layer].number}.${head + 1}`;
}

function isRemoved(attention, layer, head) {
  return data.removed.includes(headName(attention, layer, head));
}

// Of one step; or, if `step` is -1, the geometric mean of them all.
function probability(logs, step) {
  return Math.exp(step < 0 ? sum(logs) / logs.length : logs[step]);
}

// The fall in probability. For an output that has none, how far it moves.
function effectOf(name, step = -1) {
  const { whole, without } = pass.effects;
  if (!without[name]) return -Infinity; // a user's attention need not name its heads
  return steps.length ? probability(whole, step) - probability(without[name], step) : without[name][0];
}

function strongestHead(attention) {
  const all = range(attention.layers.length).flatMap((layer) => range(attention.heads).map((head) => [layer, head]));
  return pass.effects ? all[argmax(all.map((place) => effectOf(headName(attention, ...place))))] : all[0];
}

// The kind of attention that has the head which matters most.
function strongestKind() {
  if (!pass.effects) return attentions.length - 1;
  return argmax(attentions.map((attention) => effectOf(headName(attention, ...strongestHead(attention)))));
}

function showEffects(step) {
  const largest = Math.max(...Object.keys(pass.effects.without).map((name) => effectOf(name, step)), 0.01);
  const cell = (kind, layer, head) => {
    const name = headName(attentions[kind], layer, head);
    const effect = effectOf(name, step);
    if (effect === -Infinity) return element("td");
    const onclick = () => {
      showKind(kind);
      showHead(layer, head);
      find("kinds").scrollIntoView();
    };
    const signed = steps.length ? `${effect < -0.0005 ? "+" : ""}${number(-100 * effect, 1)}` : percent(effect);
    return element("td", {}, element("button", { class: "shaded", style: shade(Math.max(effect, 0) / largest), title: name, onclick }, data.removed.includes(name) ? "×" : signed));
  };
  if (steps.length) fill("effects-whole", say("effects_whole", { probability: percent(probability(pass.effects.whole, step)) }));
  fill("effects", attentions.map(({ title, kind, heads, layers }, n) => element("div", {},
    element("h3", {}, title, " ", element("code", {}, kind)),
    element("div", { class: "scroll" }, element("table", {},
      element("tr", {}, element("th", {}, words.head), range(heads).map((head) => element("th", {}, String(head + 1)))),
      layers.map((_, layer) => element("tr", {},
        element("th", {}, say("layer_n", { n: layers[layer].number })), range(heads).map((head) => cell(n, layer, head)))))))));
}

function showLens() {
  const cell = ([name, top, final]) => element("td", {},
    element("div", { class: "shaded", style: shade(final) }, clip(name, 16), element("small", {}, percent(top))));
  fill("lens", element("tr", {}, element("th", {}, words.output), steps.map((step) => element("th", {}, clip(stepName(step), 30)))),
    pass.lens.map((row, n) => element("tr", {}, element("th", {}, n ? say("after_layer", { n }) : words.no_layers), row.map(cell))));
}
