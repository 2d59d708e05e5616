const SVG_TAGS = new Set(["svg", "rect", "text", "image", "path"]);

// Children that are strings become text nodes, so a token is never read as markup.
function element(tag, attributes = {}, ...children) {
  const made = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else made.setAttribute(name, value);
  }
  made.append(...children.flat());
  return made;
}

function drawing(width, height, ...children) {
  return element("svg", { viewBox: `0 0 ${width} ${height}`, "font-family": "system-ui, sans-serif", "font-size": 14 }, ...children);
}

function saveButton(figure) {
  const onclick = () => {
    const text = new XMLSerializer().serializeToString(figure.querySelector("svg"));
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    element("a", { href, download: "figure.svg" }).click();
  };
  return element("button", { class: "save", onclick }, document.body.dataset.save);
}

function offerToSaveFigures() {
  for (const figure of document.querySelectorAll("figure:not(:has(.save))")) {
    figure.append(saveButton(figure));
  }
}
