// A condition keeps its colour and shape in every chart.
const conditions = distinct(runs.flatMap(run => run.fits.map(fit => fit.condition)));
const conditionStyle = fit => style(conditions.indexOf(fit.condition));
const conditionLegend = fits => distinct(fits.map(fit => fit.condition)).map(name => legendEntry(conditions.indexOf(name), name));

// Runs that measure the same thing share their axes.
function drawMultiples({ finished, statistic }) {
  const fitted = finished.filter(run => fitsOf(run, statistic).length);
  const values = (run, fit) => run.groups.map(group => group[`${statistic}_${fit.condition}`]);
  const charts = [...groupBy(fitted, run => run.axes.x).values()].flatMap(alike => {
    const { x: xTitle, y: yTitle } = alike[0].axes;
    const xaxis = { range: paddedRange(alike.flatMap(run => run.groups.map(group => group.bias))), title: { text: escaped(xTitle) }, zeroline: false };
    const yaxis = {
      range: paddedRange(alike.flatMap(run => fitsOf(run, statistic).flatMap(fit => values(run, fit)))),
      title: { text: escaped(statistic === "log_odds" ? yTitle.replace("share", "log-odds") : yTitle) }, zeroline: false,
    };
    return alike.map(run => {
      const x = run.groups.map(group => group.bias);
      const ends = [Math.min(...x), Math.max(...x)];
      const traces = fitsOf(run, statistic).flatMap(fit => [
        { x: ends, y: ends.map(end => fit.intercept + fit.slope * end), mode: "lines", hoverinfo: "skip", line: { color: conditionStyle(fit).color, width: 1.5 } },
        {
          x, y: values(run, fit), mode: "markers", marker: { ...conditionStyle(fit), size: 6 },
          text: run.groups.map(group => `${escaped(group.group)}, ${escaped(fit.condition)}`),
          hovertemplate: "%{text}<br>%{x:.3f}, %{y:.3f}<extra></extra>",
        },
      ]);
      return chart(run.label, traces, structuredClone({ xaxis, yaxis }));
    });
  });
  fill("multiples", charts, conditionLegend(fitted.flatMap(run => fitsOf(run, statistic))));
}

function drawSizes({ finished, statistic }) {
  const fits = finished.filter(run => run.parameters).flatMap(run => fitsOf(run, statistic));
  const sizes = inOrder(distinct(fits.map(fit => runs[fit.run].parameters)));
  const [low, high] = paddedRange(sizes.map(Math.log10));
  const gap = (high - low) / 50;  // in decades, between points that would cover each other
  const named = size => (size < 1e6 ? `${Math.round(size / 1e3)}K` : size < 1e9 ? `${Math.round(size / 1e6)}M` : `${(size / 1e9).toFixed(1)}B`);
  const ticks = sizes.filter((size, i) => !i || Math.log10(size / sizes[i - 1]) > 5 * gap);
  const xaxis = { type: "log", range: [low - gap, high + gap], tickvals: ticks, ticktext: ticks.map(named), title: { text: "parameters" } };
  const yaxis = { range: paddedRange([0, ...fits.flatMap(fit => [fit.ci_low, fit.ci_high, fit.paper_slope ?? 0])]), title: { text: "slope" } };

  const panels = [...groupBy(fits, fit => `${runs[fit.run].mode}, ${runs[fit.run].corpus}`)];
  const charts = panels.sort(([a], [b]) => natural(a, b)).map(([caption, inPanel]) => {
    const traces = [...groupBy(inPanel, fit => fit.condition).values()].flatMap((alike, side, all) => {
      const x = alike.map(fit => runs[fit.run].parameters * 10 ** (gap * (side - (all.length - 1) / 2)));
      const { color, symbol } = conditionStyle(alike[0]);
      const points = alike.map(fit => ({ y: fit.slope, low: fit.ci_low, high: fit.ci_high }));
      const common = { x, mode: "markers", text: alike.map(fit => escaped(runs[fit.run].label)) };
      return [
        { ...common, y: points.map(p => p.y), error_y: errorBars(points, color), marker: { color, symbol, size: 7 }, hovertemplate: "%{text}<br>%{y:+.3f}<extra></extra>" },
        { ...common, y: alike.map(fit => fit.paper_slope), marker: { color: "#333", symbol: `${symbol}-open`, size: 8 }, hovertemplate: "the paper: %{y:+.3f}<extra></extra>" },
      ];
    });
    return chart(caption, traces, structuredClone({ xaxis, yaxis }));
  });
  const paper = fits.some(fit => fit.paper_slope != null) ? [element("span", {}, "○ □ the paper's")] : [];
  fill("size", charts, [...conditionLegend(fits), ...paper]);
}

// A mode does not change the unprimed shares, so the runs of one model and corpus make one row.
function drawBiases({ finished }) {
  const charts = [...groupBy(finished.filter(run => run.groups.length && !run.accuracy), run => run.measured)].map(([measured, alike]) => {
    const rows = [...groupBy(alike, run => `${run.corpus}, ${run.model}`)].sort(([a], [b]) => natural(a, b));
    const biases = some => new Map([...groupBy(some.flatMap(run => run.groups), group => group.group)]
      .map(([verb, groups]) => [verb, mean(groups.map(group => group.model_bias ?? group.bias))]));
    const verbs = [...biases(alike)].sort((a, b) => a[1] - b[1]).map(([verb]) => verb);
    const trace = {
      type: "heatmap", x: verbs.map(escaped), y: rows.map(([name]) => escaped(name)),
      z: rows.map(([, some]) => biases(some)).map(row => verbs.map(verb => row.get(verb) ?? null)),
      zmin: 0, zmax: 1, colorscale: "Cividis", showscale: verbs.length > 40, xgap: 1, ygap: 1, hoverongaps: false,
      texttemplate: verbs.length > 40 ? "" : "%{z:.2f}", hovertemplate: "%{x}, %{y}: %{z:.3f}<extra></extra>",
    };
    const axis = { type: "category", showgrid: false, ticks: "" };
    return chart(`Unprimed ${measured} share`, [trace], { xaxis: axis, yaxis: { ...axis, autorange: "reversed" }, height: 70 + 26 * rows.length });
  });
  fill("biases", charts);
}
