// The rows of a forecast: a chart and a table for each series and target.

import { button, element, fill, table } from "./dom.js";
import { download } from "./files.js";
import { say } from "./words.js";

const COLOUR = "#0072b2";
const SIZE = { width: 480, height: 236 };
const PLOT = { left: 66, right: 470, top: 30, bottom: 204 };

export function forecastView(rows, { text: csv, time_column: time, series_columns: keys = [] }) {
  // The CSV has the columns' order, which an object loses if their names are numbers.
  const header = csv.slice(0, csv.indexOf("\n"));
  const names = Object.keys(rows[0]).sort((a, b) => header.indexOf(a) - header.indexOf(b));
  const targets = names.filter((name) => name !== time && !keys.includes(name) && !names.some((other) => isBandOf(other, name)));
  const choices = [...groupBySeries(rows, keys)].flatMap(([key, own]) =>
    targets.map((target) => ({ title: key ? `${key} · ${target}` : target, rows: own, target })));

  const view = element("div");
  const show = (index) => fill(view, seriesView(choices[index], names, time));
  show(0);
  const onchange = (event) => show(event.target.selectedIndex);
  const select = element("select", { onchange, "aria-label": say("answer.series") }, choices.map(({ title }) => element("option", {}, title)));
  const save = () => download("forecast.csv", `\ufeff${csv}\n`, "text/csv");
  return [choices.length > 1 && select, view, button(say("answer.save_csv"), save, { class: "save" })];
}

function isBandOf(target, name) {
  return name.startsWith(`${target}_q0.`);
}

function groupBySeries(rows, keys) {
  const groups = new Map();
  for (const row of rows) {
    const key = keys.map((name) => row[name]).join(" · ");
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

function seriesView({ title, rows, target }, names, time) {
  const cells = table(rows.map((row) => names.map((name) => String(row[name] ?? ""))), names);
  if (rows[0][target] === null) return cells; // the series has stopped
  const column = (name) => rows.map((row) => row[name]);
  const times = rows.map((row, index) => String(row[time] ?? index + 1));
  const chart = drawChart(title, times, column(target), names.filter((name) => isBandOf(target, name)).map(column));
  const save = () => download("forecast.svg", new XMLSerializer().serializeToString(chart), "image/svg+xml");
  const figure = element("figure", {}, chart, button(say("answer.save_svg"), save, { class: "save" }));
  return [element("div", { class: "columns" }, figure), cells];
}

function drawChart(title, times, values, bands) {
  const all = [values, ...bands].flat();
  const low = Math.min(...all);
  const high = Math.max(...all);
  const x = (row) => PLOT.left + ((PLOT.right - PLOT.left) * row) / Math.max(values.length - 1, 1);
  const y = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (value - low)) / (high - low || 1);
  const points = (line) => line.map((value, row) => `${x(row)} ${y(value)}`);
  const label = (text, x, y, anchor = "start") => element("text", { x, y, "text-anchor": anchor }, text);

  const levels = [low, (low + high) / 2, high].map((value) => [
    element("path", { d: `M${PLOT.left} ${y(value)}H${PLOT.right}`, stroke: "#e4e4e4" }),
    label(String(Number(value.toPrecision(4))), PLOT.left - 6, y(value) + 4, "end"),
  ]);
  const shades = bands.map((band) =>
    element("path", { d: `M${[...points(band), ...points(values).reverse()].join("L")}Z`, fill: COLOUR, "fill-opacity": 0.18 }));
  const stroke = { fill: "none", stroke: COLOUR, "stroke-width": 2.4, "stroke-linecap": "round" };
  const line = element("path", { d: `M${points(values).join("L")}h0`, ...stroke }); // h0 shows a single point
  const labels = [label(title, PLOT.left, 16), label(times[0], PLOT.left, 226), label(times.at(-1), PLOT.right, 226, "end")];
  const font = { "font-family": "system-ui, sans-serif", "font-size": 13 };
  return element("svg", { viewBox: `0 0 ${SIZE.width} ${SIZE.height}`, role: "img", "aria-label": title, ...font },
    element("rect", { ...SIZE, fill: "#fff" }), levels, shades, line, labels);
}
