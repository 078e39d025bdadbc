// The data, and the few kinds of element that the page is made of. Users' text is only ever set as
// text, or escaped for Plotly, which reads a subset of HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const records = table => table.data.map(row => Object.fromEntries(table.columns.map((name, i) => [name, row[i]])));
const runs = data.runs.map((run, id) => ({ ...run, id, groups: records(run.groups), fits: [] }));
for (const fit of records(data.fits)) runs[fit.run].fits.push(fit);
const differences = records(data.differences);

// Okabe and Ito's colours. Each comes with a shape, so that colour is never the only cue.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"];
const SHAPES = [["circle", "●"], ["square", "■"], ["diamond", "◆"], ["triangle-up", "▲"], ["triangle-down", "▼"], ["star", "★"]];
const style = n => ({ color: COLOURS[n % COLOURS.length], symbol: SHAPES[n % SHAPES.length][0] });

const distinct = values => [...new Set(values)];
const mean = values => values.reduce((sum, value) => sum + value, 0) / values.length;
const natural = new Intl.Collator("en", { numeric: true }).compare;
const inOrder = values => [...values].sort((a, b) => a - b || natural(a, b));
const escaped = text => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const fixed = value => (value == null ? "" : value.toFixed(3).replace("-", "−"));
const signed = value => (value > 0 ? "+" : "") + fixed(value);
const interval = (low, high) => (low == null ? "" : `[${signed(low)}, ${signed(high)}]`);
const fitsOf = (run, statistic) => run.fits.filter(fit => fit.statistic === statistic);

function groupBy(values, keyOf) {
  const groups = new Map();
  for (const value of values) groups.set(keyOf(value), [...(groups.get(keyOf(value)) ?? []), value]);
  return groups;
}

function paddedRange(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  const margin = 0.07 * (high - low) || 0.1;
  return [low - margin, high + margin];
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Replaces a section's content, and hides the section if there is none.
function fill(id, parts, legend = []) {
  const section = document.getElementById(id);
  for (const old of section.querySelectorAll(".chart")) {
    whenNear.unobserve(old);
    Plotly.purge(old);
  }
  section.hidden = parts.length === 0;
  section.querySelector(".content").replaceChildren(...parts);
  section.querySelector(".legend")?.replaceChildren(...legend);
}

function legendEntry(n, words) {
  const mark = element("b", { style: `color: ${style(n).color}` }, SHAPES[n % SHAPES.length][1]);
  return element("span", {}, mark, ` ${words}`);
}

// `columns` are [heading, cell of a row, class]. Columns with nothing in them are left out.
function table(rows, columns, continues = () => false) {
  if (!rows.length) return [];
  const used = columns.filter(([, cell]) => rows.some((row, i) => cell(row, i) !== ""));
  const head = element("tr", {}, ...used.map(([name, , className = ""]) => element("th", { className }, name)));
  const body = rows.map((row, i) => element("tr", { className: continues(row, i) ? "continued" : "" },
    ...used.map(([, cell, className = ""]) => element("td", { className }, cell(row, i)))));
  return [element("table", {}, head, ...body)];
}

// Of hundreds of charts, only those that come into view are drawn.
const whenNear = new IntersectionObserver(entries => {
  for (const { target } of entries.filter(entry => entry.isIntersecting)) {
    whenNear.unobserve(target);
    target.draw();
  }
}, { rootMargin: "800px" });

function chart(caption, traces, { xaxis, yaxis, height = 260, ...layout }) {
  const area = element("div", { className: "chart", style: `height: ${height}px` });
  const axis = { automargin: true, gridcolor: "#eee", zerolinecolor: "#777" };
  area.draw = () => Plotly.newPlot(area, traces, {
    margin: { l: 55, r: 10, t: 8, b: 42 }, font: { family: "system-ui, sans-serif", size: 11 },
    showlegend: false, hovermode: "closest", xaxis: { ...axis, ...xaxis }, yaxis: { ...axis, ...yaxis }, ...layout,
  }, {
    responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]], toImageButtonOptions: { format: "svg" },
  });
  whenNear.observe(area);
  return element("figure", {}, element("figcaption", {}, caption), area);
}

function errorBars(points, color) {
  return {
    type: "data", symmetric: false, width: 0, thickness: 1.5, color,
    array: points.map(p => (p.high ?? p.y) - p.y), arrayminus: points.map(p => p.y - (p.low ?? p.y)),
  };
}
