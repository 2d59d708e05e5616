// One answer, drawn as suits its shape: a text, a tag for each word, or the rows of a forecast.

const DOUBTFUL = 0.4; // a confidence or a probability under this is marked
const FORECAST = "#0072b2";
const SPACE = /[\p{White_Space}\x1c-\x1f]+/u; // as the server splits words

function answerView(input, output, details, inspect) {
  const confidence = details.confidence ?? details.top?.[0]?.probability;
  const isDoubtful = confidence < DOUBTFUL || (confidence !== undefined && details.notices.length > 0);
  const remarks = [
    isDoubtful ? element("b", {}, words.doubtful) : [],
    details.confidence === undefined ? [] : element("span", {}, say("confidence", { share: percent(confidence, 0) })),
    element("button", { class: "look", onclick: inspect }, words.look),
  ];
  const picture = input.file?.type.startsWith("image/") ? element("img", { src: URL.createObjectURL(input.file), alt: "" }) : [];
  return element("section", { class: isDoubtful ? "answer doubtful" : "answer" },
    picture, element("p", { class: "text asked" }, input.label), outputView(input, output, details),
    details.notices.map((notice) => element("p", { class: "notice" }, nameTheFile(notice, input))),
    element("div", { class: "row" }, remarks.flat()));
}

function nameTheFile(message, { file }) {
  return file ? message.replaceAll("upload 1", () => file.name) : message;
}

function outputView({ text }, output, details) {
  if (Array.isArray(output) && output[0]?.constructor === Object) return forecastView(output, details);
  const tagged = text?.split(SPACE).filter(Boolean);
  if (Array.isArray(output) && output.length === tagged?.length) {
    return element("div", { class: "tagged" }, output.map((tag, n) =>
      element("span", { class: tag === "O" ? "outside" : "" }, element("span", {}, tagged[n]), element("small", {}, tag))));
  }
  const candidates = candidateRows(details);
  return [element("p", { class: "text output" }, typeof output === "string" ? output : details.text), candidates ? table(candidates) : []].flat();
}

function candidateRows({ n_best, top, probabilities }) {
  if (n_best) return n_best.map((one) => [one.output, one.score.toFixed(3)]);
  if (top) return top.map((one) => [one.output, percent(one.probability)]);
  if (!probabilities) return null;
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, 5);
  return likeliest.map(([label, probability]) => [label, percent(probability)]);
}

function table(rows, header) {
  const line = ([first, ...rest], tag) => element("tr", {}, element("th", {}, String(first)), rest.map((cell) => element(tag, {}, String(cell))));
  return element("div", { class: "scroll" }, element("table", {}, header ? line(header, "th") : [], rows.map((row) => line(row, "td"))));
}

function forecastView(rows, details) {
  // The CSV has the columns' order, which an object loses if their names are numbers.
  const csv = details.text;
  const header = csv.slice(0, csv.indexOf("\n"));
  const time = details.time_column;
  const names = Object.keys(rows[0]).sort((a, b) => header.indexOf(a) - header.indexOf(b));
  const keys = details.series_columns ?? [];
  const targets = names.filter((name) => name !== time && !keys.includes(name) && !names.some((other) => name.startsWith(`${other}_q0.`)));
  const bySeries = new Map();
  for (const row of rows) {
    const key = keys.map((name) => row[name]).join(" · ");
    if (!bySeries.has(key)) bySeries.set(key, []);
    bySeries.get(key).push(row);
  }
  const choices = [...bySeries.keys()].flatMap((key) => targets.map((target) => [key, target]));
  const title = (choice) => choice.filter(Boolean).join(" · ");
  const view = element("div", {});
  const show = ([key, target]) => {
    const own = bySeries.get(key);
    const column = (name) => own.map((row) => row[name]);
    const times = own.map((row, n) => String(row[time] ?? n + 1));
    const name = title([key, target]);
    const bands = names.filter((other) => other.startsWith(`${target}_q0.`)).map(column);
    const chart = own[0][target] === null ? [] : savableFigure(forecastChart(name, times, column(target), bands), `${words.forecast} · ${name}`);
    view.replaceChildren(element("div", { class: "columns" }, chart), table(own.map((row) => names.map((other) => row[other] ?? "")), names));
  };
  show(choices[0]);
  const onchange = (event) => show(choices[event.target.selectedIndex]);
  return [
    choices.length > 1 ? element("select", { onchange, "aria-label": words.forecast }, choices.map((choice) => element("option", {}, title(choice)))) : [],
    view,
    element("button", { class: "save", onclick: () => download("forecast.csv", `\ufeff${csv}\n`, "text/csv") }, words.save_csv),
  ].flat();
}

function forecastChart(name, times, values, bands) {
  const all = [values, ...bands].flat();
  const low = Math.min(...all);
  const high = Math.max(...all);
  const x = (row) => 66 + (404 * row) / Math.max(values.length - 1, 1);
  const y = (value) => 204 - (174 * (value - low)) / (high - low || 1);
  const points = (line) => line.map((value, row) => `${x(row)} ${y(value)}`);
  const label = (text, x, y, anchor = "start") => element("text", { x, y, "font-size": 13, "text-anchor": anchor }, text);
  const levels = [low, (low + high) / 2, high].flatMap((value) => [
    element("path", { d: `M66 ${y(value)}H470`, stroke: "#e4e4e4" }), label(String(+value.toPrecision(4)), 60, y(value) + 4, "end"),
  ]);
  return svgDrawing(480, 236, element("rect", { width: 480, height: 236, fill: "#fff" }), levels,
    bands.map((band) => element("path", { d: `M${[...points(band), ...points(values).reverse()].join("L")}Z`, fill: FORECAST, "fill-opacity": 0.18 })),
    element("path", { d: `M${points(values).join("L")}h0`, fill: "none", stroke: FORECAST, "stroke-width": 2.4, "stroke-linecap": "round" }),
    label(name, 66, 16), label(times[0], 66, 226), label(times.at(-1), 470, 226, "end"));
}
