const SVG_TAGS = new Set(["svg", "rect", "text", "image", "path", "title"]);
const find = (id) => document.getElementById(id);
const fill = (id, ...children) => find(id).replaceChildren(...children.flat());
const say = (key, values) => data.words[key].replace(/{(\w+)}/g, (_, name) => values[name]);
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

// Children that are strings become text nodes, so a token is never read as markup.
function element(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (name === "xlink:href") made.setAttributeNS("http://www.w3.org/1999/xlink", name, value); // Inkscape needs the prefix
    else made.setAttribute(name, value);
  }
  made.append(...children.flat());
  return made;
}

function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

function svgDrawing(width, height, ...children) {
  return element("svg", { viewBox: `0 0 ${width} ${height}`, "font-family": "system-ui, sans-serif", "font-size": 14 }, ...children);
}

// A file stands alone, so it gets the title that the page shows around the figure.
function addTitle(svg, title) {
  const { width, height } = svg.viewBox.baseVal;
  const copy = svg.cloneNode(true);
  const size = Math.min(16, (14 * (width - 16)) / textWidth(title));
  for (const [name, value] of Object.entries({ y: 30, width, height })) copy.setAttribute(name, value);
  return svgDrawing(width, height + 30, element("title", {}, title), element("rect", { width, height: height + 30, fill: "#fff" }),
    element("text", { x: 8, y: 20, "font-size": size, "font-weight": 600 }, title), copy);
}

function textWidth(text) {
  return [...text].reduce((width, character) => width + (character > "\u2e7f" ? 14 : 8), 0);
}

function download(name, content, type) {
  element("a", { href: URL.createObjectURL(new Blob([content], { type })), download: name }).click();
}

function saveButton(figure) {
  const onclick = () => {
    const svg = figure.querySelector("svg");
    const title = svg.getAttribute("aria-label");
    const name = title.toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-").slice(0, 80);
    download(`${name}.svg`, new XMLSerializer().serializeToString(addTitle(svg, title)), "image/svg+xml");
  };
  return element("button", { class: "save", onclick }, document.body.dataset.save);
}

function savableFigure(svg, title, attributes = {}) {
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", title);
  const figure = element("figure", attributes, svg);
  figure.append(saveButton(figure));
  return figure;
}

function offerToSaveFigures() {
  for (const figure of document.querySelectorAll("figure:not(:has(.save))")) {
    figure.append(saveButton(figure));
  }
}
