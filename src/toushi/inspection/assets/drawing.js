// Attention weights as a heat map, on tokens, on a picture and on a series.

const MARK = "#d55e00";
const clip = (text, limit) => ([...text].length > limit ? [...text].slice(0, limit - 1).join("") + "…" : text);

// One hue, from white to dark blue. The root lets small weights show.
function colour(share) {
  const depth = Math.sqrt(share);
  return [255 - 247 * depth, 255 - 186 * depth, 255 - 107 * depth].map(Math.round);
}

function shade(share) {
  return `background: rgb(${colour(share)}); color: ${share > 0.45 ? "#fff" : "#000"}`;
}

function whiteDrawing(width, height, ...children) {
  return svgDrawing(width, height, element("rect", { width, height, fill: "#fff" }), ...children);
}

function paint(canvas, matrix) {
  canvas.width = matrix[0].length;
  canvas.height = matrix.length;
  const image = new ImageData(canvas.width, canvas.height);
  const largest = Math.max(...matrix.map((row) => Math.max(...row)));
  const palette = new Uint32Array(Uint8Array.from(range(256).flatMap((n) => [...colour((n / 255) ** 2), 255])).buffer);
  const pixels = new Uint32Array(image.data.buffer);
  matrix.forEach((row, y) => row.forEach((weight, x) => {
    pixels[y * row.length + x] = palette[Math.round(255 * Math.sqrt(weight / largest))];
  }));
  canvas.getContext("2d").putImageData(image, 0, 0);
  return largest;
}

// Returns the figure, and a function that moves its mark. `choose` gets a clicked cell.
function heatMap(matrix, queries, keys, choose) {
  const cell = (count) => Math.min(40, 420 / count);
  const across = cell(keys.length);
  const down = cell(queries.length);
  const margin = (labels) => 10 + Math.max(...labels.map((label) => textWidth(clip(label, 16))));
  const left = margin(queries);
  const top = margin(keys) * 0.8 + 8;
  const width = across * keys.length;
  const height = down * queries.length;
  const canvas = element("canvas");
  const largest = paint(canvas, matrix);
  const box = { x: left, y: top, width, height };
  const cells = queries.length * keys.length > 2500
    ? element("image", { ...box, "xlink:href": canvas.toDataURL(), preserveAspectRatio: "none", style: "image-rendering: pixelated" })
    : matrix.flatMap((row, y) => [...row].map((weight, x) => element("rect", {
      x: left + x * across, y: top + y * down, width: across, height: down,
      fill: `rgb(${colour(weight / largest)})`, "shape-rendering": "crispEdges",
    })));
  // Where labels would overlap, only some are drawn. The lists under the map have them all.
  const thinLabels = (labels, size) => [...labels.entries()].filter(([n]) => n % Math.ceil(15 / size) === 0);
  const rows = thinLabels(queries, down).map(([y, label]) =>
    element("text", { x: left - 5, y: top + (y + 0.5) * down + 5, "text-anchor": "end" }, clip(label, 16)));
  const columns = thinLabels(keys, across).map(([x, label]) =>
    element("text", { transform: `translate(${left + (x + 0.5) * across} ${top - 5}) rotate(-50)` }, clip(label, 16)));
  const scale = [0, 0.1, 0.4, 1].flatMap((share, n) => [
    element("rect", { x: left + 70 * n, y: top + height + 10, width: 14, height: 14, fill: `rgb(${colour(share)})`, stroke: "#999" }),
    element("text", { x: left + 70 * n + 19, y: top + height + 22 }, (share * largest).toFixed(2)),
  ]);
  const mark = element("rect", { width: across, height: down, fill: "none", stroke: MARK, "stroke-width": 3, "pointer-events": "none" });
  const onclick = (event) => {
    const at = event.target.getBoundingClientRect();
    const index = (share, count) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
    choose(index((event.clientY - at.top) / at.height, queries.length), index((event.clientX - at.left) / at.width, keys.length));
  };
  const surface = element("rect", { ...box, id: "cells", fill: "none", "pointer-events": "all", stroke: "#b6bec8", onclick });
  const svg = whiteDrawing(Math.max(left + width + top * 0.6, 480), top + height + 30, cells, rows, columns, scale, surface, mark);
  return [svg, (query, key) => {
    mark.setAttribute("x", left + key * across);
    mark.setAttribute("y", top + query * down);
  }];
}

function tokenRibbon(labels, weights) {
  const largest = Math.max(...weights) || 1;
  const strongest = argmax(weights);
  return element("div", { class: "tokens" }, labels.map((label, n) => {
    const style = shade(weights[n] / largest);
    return element("span", { style, title: weights[n].toFixed(4), class: n === strongest ? "strongest" : "" }, label);
  }));
}

// Scrolls each ribbon, and not the page.
function revealStrongest(place) {
  for (const token of place.querySelectorAll(".strongest")) {
    token.parentNode.scrollTop = token.offsetTop - token.parentNode.clientHeight / 2;
  }
}

// The picture, and beside it a pale copy that is coloured where it is looked at.
function pictureOverlay({ pixels, grid, reach }, weights) {
  const size = 236;
  const left = size + 8;
  const side = (size * reach) / grid;
  const largest = Math.max(...weights) || 1;
  const picture = { "xlink:href": pixels, width: size, height: size };
  const tint = (share) => ({ fill: `rgb(${colour(1)})`, "fill-opacity": 0.85 * share, "shape-rendering": "crispEdges" });
  const patches = [...weights].map((weight, n) => element("rect", {
    x: (n % grid) * side, y: Math.floor(n / grid) * side, width: side, height: side, ...tint(weight / largest),
  }));
  const key = [0, 1 / 3, 2 / 3, 1].flatMap((share, n) => {
    const swatch = { x: left + 60 * n, y: size + 8, width: 14, height: 14 };
    return [
      element("rect", { ...swatch, fill: "#fff" }), element("rect", { ...swatch, ...tint(share), stroke: "#999" }),
      element("text", { x: swatch.x + 17, y: size + 20, "font-size": 13, fill: "currentColor" }, (share * largest).toFixed(3)),
    ];
  });
  const copy = element("svg", { x: left, width: size, height: size },
    element("rect", { width: size, height: size, fill: "#fff" }),
    element("image", { ...picture, opacity: 0.45, style: "filter: grayscale(1)" }), patches);
  return svgDrawing(480, size + 28, element("image", picture), copy, key);
}

function timelinePlot({ name, times, past, future, patch }, weights, query, words) {
  const values = [...past, ...future.flat()].filter((value) => value !== null);
  const low = Math.min(...values);
  const high = Math.max(...values);
  const x = (row) => 62 + (410 * row) / times.length;
  const y = (value) => 200 - (170 * (value - low)) / (high - low || 1);
  const line = (points, first, attributes) => element("path", {
    d: points.map((value, n) => value === null ? "" : `${n && points[n - 1] !== null ? "L" : "M"}${x(first + n + 0.5)} ${y(value)}h0`).join(""),
    fill: "none", "stroke-linecap": "round", ...attributes,
  });
  const largest = Math.max(...weights);
  const patches = [...weights].flatMap((weight, n) => {
    const end = past.length - (weights.length - 1 - n) * patch;
    const start = Math.max(end - patch, 0);
    const span = { x: x(start), width: x(end) - x(start) };
    return [
      element("rect", { ...span, y: 24, height: 182, fill: `rgb(${colour(weight / largest)})`, "fill-opacity": 0.55 }),
      element("rect", { ...span, y: 206, height: 5, fill: n === query ? "#000" : "none" }),
    ];
  });
  const label = (text, attributes) => element("text", { "font-size": 13, ...attributes }, text);
  return whiteDrawing(480, 236, patches,
    line(past, 0, { stroke: "#111", "stroke-width": 1.4 }),
    future.map((points, n) => line(points, past.length, { stroke: MARK, "stroke-width": n ? 1 : 2, "stroke-dasharray": n ? "3 3" : "none" })),
    [low, high].map((value) => label(String(+value.toPrecision(4)), { x: 58, y: y(value) + 4, "text-anchor": "end" })),
    label(clip(name, 30), { x: 62, y: 16 }), label(words.forecast, { x: 472, y: 16, fill: MARK, "text-anchor": "end" }),
    label(times[0], { x: 62, y: 228 }), label(times.at(-1), { x: 472, y: 228, "text-anchor": "end" }));
}
