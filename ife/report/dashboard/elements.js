// The data, and the few kinds of element that the page is made of. Users' text is only ever set as
// text, or escaped for Plotly, which reads a subset of HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const records = table => table.data.map(row => Object.fromEntries(table.columns.map((name, i) => [name, row[i]])));
const runs = data.runs.map((run, id) => ({ ...run, id, groups: records(run.groups), fits: [] }));
for (const fit of records(data.fits)) runs[fit.run].fits.push(fit);

const SHAPES = ["circle", "square", "diamond", "triangle-up", "triangle-down", "star", "cross"];
const style = n => ({ color: data.colours[n], symbol: SHAPES[n] });
const GREY = "#555", RED = "#B00020";

const byId = id => document.getElementById(id);
const distinct = values => [...new Set(values)];
const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;
const natural = new Intl.Collator("en", { numeric: true }).compare;
const inOrder = values => [...values].sort((a, b) => a - b || natural(a, b));
const chunks = (values, size) => values.flatMap((_, i) => (i % size ? [] : [values.slice(i, i + size)]));
const escaped = text => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const fixed = value => (value == null ? "" : value.toFixed(3).replace(/^-(?=0\.000)/, "").replace("-", "−"));
const signed = value => (value > 0 ? "+" : "") + fixed(value);
const interval = (low, high) => (low == null ? "" : `[${signed(low)}, ${signed(high)}]`);
const titled = text => ({ title: { text: escaped(text), standoff: 6, font: { size: 12 } } });

const statisticOf = (run, statistic) => (statistic === "verdict" ? run.decides : statistic);
const fitsOf = (run, statistic) => run.fits.filter(fit => fit.statistic === statisticOf(run, statistic));
const boundOf = (run, statistic) => ([run.decides, "net"].includes(statisticOf(run, statistic)) ? run.bound : null);
const slopeName = (run, statistic) => `slope of ${statisticOf(run, statistic)}${run.has_norms ? ", on norms" : ""}`;

// The lines of a text, escaped.
const wrapped = (text, width) => (text.match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "gsu")) ?? [""]).map(escaped);

function groupBy(values, keyOf) {
  const groups = new Map();
  for (const value of values) {
    const key = keyOf(value);
    groups.has(key) ? groups.get(key).push(value) : groups.set(key, [value]);
  }
  return [...groups.values()];
}

function paddedRange(values) {
  const known = values.filter(value => value != null);
  const low = known.reduce((a, b) => Math.min(a, b), Infinity);
  const high = known.reduce((a, b) => Math.max(a, b), -Infinity);
  const margin = 0.09 * (high - low) || 0.1;
  return [low - margin, high + margin];
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Replaces a section's content, and hides the section if there is none.
function fill(id, parts, leftOut = []) {
  const section = byId(id);
  for (const old of section.querySelectorAll(".chart")) {
    whenNear.unobserve(old);
    Plotly.purge(old);
  }
  section.hidden = parts.length === 0;
  section.querySelector(".content").replaceChildren(...parts);
  const reasons = groupBy(leftOut, ([, reason]) => reason).map(some => `Left out (${some[0][1]}): ${some.map(([run]) => run.label).join("; ")}.`);
  section.querySelector(".left-out")?.replaceChildren(...reasons.map(words => element("div", {}, words)));
}

// `columns` are [heading, cell of a row, class]. Columns with nothing in them are left out.
function table(rows, columns, continues = () => false) {
  if (!rows.length) return [];
  const used = columns.filter(([, cell]) => rows.some((row, i) => cell(row, i) !== ""));
  const head = element("tr", {}, ...used.map(([name, , className = ""]) => element("th", { className }, name)));
  const body = rows.map((row, i) => element("tr", { className: continues(row, i) ? "continued" : "" },
    ...used.map(([, cell, className = ""]) => element("td", { className }, cell(row, i)))));
  return [element("table", {}, element("thead", {}, head), element("tbody", {}, ...body))];
}

function offerFile(id, name, content) {
  byId(id).onclick = () => element("a", { download: name, href: URL.createObjectURL(new Blob([content()])) }).click();
}

// As in the files beside the page, an apostrophe keeps a spreadsheet from running a formula.
function asCsv(rows) {
  const names = distinct(rows.flatMap(Object.keys));
  const text = value => `"${value.replace(new RegExp(data.formula, "g"), "$1'$2").replaceAll('"', '""')}"`;
  const line = cells => `${cells.map(cell => (typeof cell === "string" ? text(cell) : cell ?? "")).join(",")}\n`;
  return line(names) + rows.map(row => line(names.map(name => row[name]))).join("");
}

// Of hundreds of charts, only those that come into view are drawn, until the page is printed.
const whenNear = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && entry.target.draw()), { rootMargin: "600px" });

addEventListener("beforeprint", () => {
  // A chart keeps the size at which it was drawn, so the page is scaled to the paper.
  const width = document.body.clientWidth;
  document.body.style.cssText = `--width: ${width}px; --zoom: ${Math.min(1, 970 / width)}`;
  document.querySelectorAll(".chart").forEach(area => area.draw());
});

// The title, the legend and the axes' names are all in the drawing, so that its SVG is complete.
function chart(title, traces, { height = 200, letters = 46, margin = {}, legendRows, ...layout }, ...beside) {
  const names = traces.filter(trace => trace.name).map(trace => trace.name.split("<br>"));
  const across = Math.max(1, Math.floor(50 / (7 + Math.max(0, ...names.flat().map(line => line.length)))));
  const rows = legendRows ?? chunks(names, across).reduce((sum, row) => sum + Math.max(...row.map(lines => lines.length)), 0);
  const heading = wrapped(title, letters), top = 20 + 17 * heading.length, legend = 20 * rows;
  const margins = { l: 58, r: 12, b: 44, ...margin, t: top + legend };
  const whole = height + margins.t + margins.b;
  const area = element("div", { className: "chart", style: `height: ${whole}px` });
  for (const name of distinct(["xaxis", "yaxis", ...Object.keys(layout)]).filter(key => /^.axis/.test(key))) {
    layout[name] = { automargin: true, exponentformat: "none", gridcolor: "#eee", zerolinecolor: GREY, ...structuredClone(layout[name]) };
  }
  area.draw = () => area.data || Plotly.newPlot(area, traces.map(trace => ({ showlegend: Boolean(trace.name), ...trace })), {
    title: { text: heading.join("<br>"), font: { size: 13, weight: 700 }, x: 0, xref: "container", pad: { l: 4 }, y: 1 - 9 / whole, yref: "container", yanchor: "top" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: 1000, itemclick: false, itemdoubleclick: false },
    margin: margins, font: { family: "Helvetica, Arial, sans-serif", size: 11, color: "#222" },
    showlegend: rows > 0, hovermode: "closest", dragmode: false, ...layout,
  }, { responsive: true, displayModeBar: false });
  whenNear.observe(area);
  const filename = title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80);
  const save = () => Plotly.downloadImage(area, { format: "svg", filename, width: area.clientWidth, height: whole });
  const figure = element("figure", { ariaLabel: title, style: `--top: ${margins.t}px` }, area, ...beside);
  figure.append(element("button", { className: "save", onclick: save }, "SVG"));
  return figure;
}

function errorBars(points, color) {
  return {
    type: "data", symmetric: false, width: 0, thickness: 1.5, color,
    array: points.map(p => (p.high ?? p.value) - p.value), arrayminus: points.map(p => p.value - (p.low ?? p.value)),
  };
}

const primingOf = run => ({ run, value: run.priming, low: run.priming_ci_low, high: run.priming_ci_high });
const slopeOf = fit => ({ run: runs[fit.run], value: fit.slope, low: fit.ci_low, high: fit.ci_high });
