// Results against a swept setting. A line joins runs that agree in all else but the seed.
function linesAlong(key, some) {
  const others = data.keys.filter(other => other !== key && other !== "seed");
  const lines = groupBy(some.filter(run => key in run.settings), run => JSON.stringify(others.map(other => run.settings[other])));
  const swept = [...lines.values()].filter(line => distinct(line.map(run => run.settings[key])).length > 1);
  const telling = others.filter(other => distinct(swept.map(line => line[0].settings[other])).length > 1);
  const name = run => telling.filter(other => other in run.settings).map(other => `${other}=${run.settings[other]}`).join(", ");
  return swept.map(line => ({ name: name(line[0]), runs: line }));
}

function sweptKeys(some) {
  const isNumeric = key => some.every(run => !(key in run.settings) || isFinite(run.settings[key]));
  const rank = key => (key === "seed" ? 2 : isNumeric(key) || key === "model.revision" ? 0 : 1);
  return data.keys.filter(key => linesAlong(key, some).length).sort((a, b) => rank(a) - rank(b));
}

function pointsOf(line, key, measure) {
  const bySetting = groupBy(line.runs.filter(run => measure(run)?.y != null), run => run.settings[key]);
  return inOrder(bySetting.keys()).map(x => {
    // A repeated run is no further seed.
    const seeds = [...groupBy(bySetting.get(x), run => run.settings.seed).values()].map(same => measure(same.at(-1)));
    const ys = seeds.map(seed => seed.y);
    return { x, ...(seeds.length > 1 ? { y: mean(ys), low: Math.min(...ys), high: Math.max(...ys) } : seeds[0]), count: seeds.length };
  });
}

function drawSweep({ shown, statistic, axis: key }) {
  const lines = key ? linesAlong(key, shown) : [];
  const swept = lines.flatMap(line => line.runs);
  const values = inOrder(distinct(swept.map(run => run.settings[key])));
  const isNumeric = values.every(isFinite);
  const isLog = isNumeric && values[0] > 0 && values.at(-1) / values[0] >= 8;
  const isOrdered = isNumeric || key === "model.revision";
  const place = value => (!isNumeric ? values.indexOf(value) : isLog ? Math.log10(value) : Number(value));
  const xaxis = { range: paddedRange(values.map(place)), tickvals: values.map(place), ticktext: values.map(escaped), tickangle: isNumeric ? 0 : -30, title: { text: escaped(key) }, zeroline: false };

  const dodge = (xaxis.range[1] - xaxis.range[0]) / Math.max(70, 12 * lines.length);
  const diverged = distinct(swept.filter(run => run.status === "diverged").map(run => place(run.settings[key])));
  const marks = {
    shapes: diverged.map(x => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { dash: "dot", width: 1, color: "#333" } })),
    annotations: diverged.map(x => ({ x, yref: "paper", y: 1, yanchor: "top", xanchor: "right", textangle: -90, text: "diverged", showarrow: false })),
  };
  const estimate = (y, from) => ({ y, low: from?.ci_low, high: from?.ci_high });
  const slope = condition => run => {
    const fit = fitsOf(run, statistic).find(each => each.condition === condition);
    return estimate(fit?.slope, fit);
  };
  const measures = [
    ...conditions.map(condition => [`Slope, ${condition}`, slope(condition)]),
    ["Priming effect", run => estimate(run.priming_effect?.mean, run.priming_effect)],
    ["The prime's loss after training", run => estimate(run.prime_loss?.after)],
    ["Drift", run => estimate(run.drift?.mean)],
  ];
  const charts = measures.flatMap(([caption, measure]) => {
    const traces = lines.map((line, n) => {
      const points = pointsOf(line, key, measure);
      return {
        x: points.map(p => place(p.x) + dodge * (n - (lines.length - 1) / 2)), y: points.map(p => p.y), error_y: errorBars(points, style(n).color),
        mode: isOrdered ? "lines+markers" : "markers", marker: { ...style(n), size: 7 }, line: { color: style(n).color, width: 1.5 },
        text: points.map(p => escaped(`${line.name} ${key}=${p.x}, ${p.count} run(s)`)), hovertemplate: "%{text}<br>%{y:.3f}<extra></extra>",
      };
    });
    const layout = structuredClone({ xaxis, yaxis: { rangemode: "tozero" }, ...marks });
    return traces.some(trace => trace.x.length) ? [chart(caption, traces, layout)] : [];
  });
  fill("sweep", charts, lines.length > 1 ? lines.map((line, n) => legendEntry(n, line.name)) : []);
}
