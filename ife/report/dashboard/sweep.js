// Results against a swept setting. sweeps.py has given each run its line and its place.
const axes = data.axes.map(([key, isNumeric, places]) => ({ key, isNumeric, places: places.map(([id, line, tick, x]) => ({ run: runs[id], line, tick, x })) }));
const placesOn = (axis, shown) => axis.places.filter(place => shown.includes(place.run));
const spreadsOut = (axis, shown) => distinct(placesOn(axis, shown).map(place => place.x).filter(x => x != null)).length > 1;

function measuresOf(run, statistic) {
  const training = (title, value, mark, markName) => ({ title, unit: "nats a token", run, value, mark, markName });
  return [
    { title: "Priming", unit: run.unit, ...primingOf(run) },
    ...fitsOf(run, statistic).map(fit => ({ title: `Slope in ${fit.condition}`, unit: slopeName(run, statistic), ...slopeOf(fit), mark: boundOf(run, statistic), markName: "the bound" })),
    training("The prime's loss after training", run.prime_loss_after, run.prime_loss_before, "before training"),
    training("Drift: the change in loss on neutral text", run.drift, data.damage, "damage begins"),
  ].filter(measure => measure.value != null);
}

function overSeeds(same) {
  const values = same.map(each => each.value), marks = same.map(each => each.mark).filter(mark => mark != null);
  const range = { value: mean(values), low: Math.min(...values), high: Math.max(...values), mark: marks.length ? mean(marks) : null };
  return { ...same[0], ...(same.length > 1 ? range : {}), count: same.length, isDamaged: same.some(each => each.run.is_damaged) };
}

function drawSweep({ shown, statistic, axis }) {
  if (!axis) return fill("sweep", []);
  const placed = placesOn(axis, shown);
  const usable = placed.filter(place => place.run.verdict || (place.run.status === "diverged" && place.x != null));
  // A repeated run is no further seed.
  const places = groupBy(usable, p => JSON.stringify([p.line, p.tick, p.run.settings.seed]))
    .map(same => same.findLast(p => p.run.is_earlier === false) ?? same.at(-1));
  const lines = distinct(places.filter(place => place.x != null).map(place => place.line));
  const drawn = new Set(places.filter(place => lines.includes(place.line)).map(place => place.run));
  const reason = run => (run.status !== "finished" ? run.status : usable.some(p => p.run === run && lines.includes(p.line)) ? "another run repeats it" : "it has no place on this axis");
  const charts = chunks(lines, SHAPES.length).flatMap(some => sweepCharts(axis, some, places.filter(place => some.includes(place.line)), statistic));
  const slopeless = [...drawn].filter(run => run.verdict && !fitsOf(run, statistic).length).map(run => [run, "of the slopes, since it has none"]);
  fill("sweep", charts, [...shown.filter(run => !drawn.has(run)).map(run => [run, reason(run)]), ...slopeless]);
  byId("sweep").hidden = !shown.some(run => run.verdict);
}

function sweepCharts({ key, isNumeric }, lines, places, statistic) {
  const columns = groupBy(places.filter(place => place.x != null), place => place.x).sort((a, b) => a[0].x - b[0].x);
  const at = x => (isNumeric ? x : columns.findIndex(([place]) => place.x === x));
  const xs = columns.map(([place]) => at(place.x));
  const range = isNumeric ? paddedRange(xs) : [-0.5, xs.length - 0.5], span = range[1] - range[0];
  const ticks = xs.reduce((kept, x, i) => (isNumeric && kept.length && x - xs[kept.at(-1)] < span / 20 ? kept : [...kept, i]), []);
  const texts = ticks.map(i => columns[i][0].tick), longest = Math.max(...texts.map(text => text.length));
  const tickangle = longest * ticks.length <= 36 ? 0 : longest > 12 ? -90 : -40;
  const xaxis = { range, tickvals: ticks.map(i => xs[i]), ticktext: texts.map(text => wrapped(text, 28).join("<br>")), tickangle, ticklabeloverflow: "allow", zeroline: false, ...titled(key) };
  const dodged = place => at(place.x) + (span / 70) * (lines.indexOf(place.line) - (lines.length - 1) / 2);

  // The shade covers the values at which no run came through unharmed.
  const edge = i => (i < 0 ? range[0] : i + 1 >= xs.length ? range[1] : (xs[i] + xs[i + 1]) / 2);
  const shapes = columns.flatMap((column, i) => (column.every(({ run }) => run.is_damaged || run.status === "diverged")
    ? [{ type: "rect", x0: edge(i - 1), x1: edge(i), yref: "paper", y0: 0, y1: 1, fillcolor: RED, opacity: 0.08, line: { width: 0 }, layer: "below" }] : []));
  const annotations = groupBy(places.filter(place => place.run.status === "diverged"), dodged).map(([place]) => ({
    x: dodged(place), yref: "paper", y: 1, yanchor: "top", textangle: -90, text: "diverged", showarrow: false, font: { color: style(lines.indexOf(place.line)).color },
  }));

  const measures = places.flatMap(place => (place.run.verdict ? measuresOf(place.run, statistic) : []).map(measure => ({ ...place, ...measure })));
  const panels = groupBy(measures, each => JSON.stringify([each.title, each.unit])).filter(panel => panel.some(each => each.x != null));
  return panels.sort((a, b) => (a[0].unit === "nats a token") - (b[0].unit === "nats a token")).map(panel => {
    const keys = new Map();  // for the legend, in grey, since each line draws its own in its colour
    const traces = groupBy(panel, each => each.line).flatMap(own => {
      const look = style(lines.indexOf(own[0].line)), all = groupBy(own, each => each.x).map(overSeeds);
      const points = all.filter(p => p.x != null).sort((a, b) => a.x - b.x), concat = all.find(p => p.x == null);
      const extra = (name, x, y, how, color = look.color) => {
        const drawn = tint => (how === "ring" ? { mode: "markers", marker: { symbol: "circle-open", size: 15, color: RED } } : { mode: "lines", line: { dash: how, width: 1.3, color: tint } });
        keys.set(name, { name, x: [null], y: [null], ...drawn(lines.length > 1 ? GREY : color) });
        return { x, y, meta: name, hovertemplate: `${name}: %{y:.3f}<extra></extra>`, ...drawn(color) };
      };
      const marked = points.filter(p => p.mark != null), damaged = points.filter(p => p.isDamaged);
      const isLevel = marked.every(p => Math.abs(p.mark - marked[0].mark) < 1e-4);
      return [
        {
          x: points.map(dodged), y: points.map(p => p.value), error_y: errorBars(points, look.color), name: wrapped(own[0].line, 52).join("<br>"),
          mode: isNumeric ? "lines+markers" : "markers", marker: { ...look, size: 7 }, line: { color: look.color, width: 1.5 },
          text: points.map(p => escaped(p.count > 1 ? `${p.tick}, mean of ${p.count} seeds` : p.run.label)), hovertemplate: "%{text}<br>%{y:.3f}<extra></extra>",
        },
        concat && extra("concat", range, [concat.value, concat.value], "dash"),
        marked.length && extra(marked[0].markName, isLevel ? range : marked.map(dodged), isLevel ? range.map(() => marked[0].mark) : marked.map(p => p.mark), "dot",
          marked[0].markName === "before training" ? look.color : GREY),
        damaged.length && extra("damaged", damaged.map(dodged), damaged.map(p => p.value), "ring"),
      ].filter(Boolean);
    });
    const margin = { b: 44 + (Math.abs(tickangle) / 15) * Math.min(longest, 28) };
    return chart(panel[0].title, [...traces, ...keys.values()], { xaxis, yaxis: { rangemode: "tozero", ...titled(panel[0].unit) }, shapes, annotations, margin });
  });
}
