// The verdicts, and the charts that show a run's verbs or layers.
const verdictOf = run => run.verdict + (run.is_earlier ? " (earlier rule)" : "");

// Runs that measure the same thing share their axes.
const kinds = (judged, statistic) => groupBy(judged, run => JSON.stringify([run.x, run.structures, statisticOf(run, statistic)]))
  .sort((a, b) => a[0].is_earlier - b[0].is_earlier || b.length - a.length);

function drawVerdicts({ judged, statistic }) {
  fill("verdicts", kinds(judged, statistic).flatMap(alike => {
    const fits = alike.flatMap(run => fitsOf(run, statistic));
    const unprimed = fit => (statistic === "published" ? fitsOf(runs[fit.run], "unprimed").find(each => each.condition === fit.condition)?.slope : null);
    const point = fit => ({ ...slopeOf(fit), bound: boundOf(runs[fit.run], statistic), unprimed: unprimed(fit), paper: fit.paper_slope });
    const rangeOf = points => paddedRange([0, ...points.flatMap(p => [p.value, p.low, p.high, p.bound, p.unprimed, p.paper])]);
    const panels = [
      { title: `Priming: ${alike[0].unit}`, points: alike.map(primingOf), range: rangeOf(alike.map(primingOf)), look: { color: "#222" } },
      ...groupBy(fits, fit => fit.condition).map((own, n) => ({
        title: `${own[0].condition}: ${slopeName(alike[0], statistic)}`, points: own.map(point), range: rangeOf(fits.map(point)), look: style(n),
      })),
    ];
    const [what, side] = alike[0].structures.length > 1 ? [alike[0].structures.join(" and "), "below"] : ["the task", "above"];
    const title = !fits.length ? `Is there priming in ${what}? These runs have no such slope.`
      : statisticOf(alike[0], statistic) === alike[0].decides
      ? `Is there an inverse frequency effect in ${what}? It would be a slope ${side} 0.`
      : `Slopes of ${statistic} in ${what}. The verdicts do not rest on these.`;
    return chunks(alike, 15).map(some => forest(title, some, panels));
  }));
  byId("earlier").hidden = !judged.some(run => run.is_earlier);
}

function forest(title, some, panels) {
  const names = some.map(run => wrapped(run.label, 56));
  const row = Math.max(32, 4 + 14 * Math.max(...names.map(lines => lines.length)));
  const left = 16 + 6.2 * Math.max(...names.flat().map(line => line.length));
  const rows = some.map((_, i) => i), first = 0.14, share = (1 - first) / Math.max(panels.length, 2);
  const second = run => (run.is_earlier ? "<br>by the earlier rule" : run.decides === "net" || run.verdict_net === "not tested" ? "" : `<br>net: ${escaped(run.verdict_net)}`);
  const traces = [{ x: rows.map(() => 0), y: rows, text: some.map(run => `<b>${escaped(run.verdict)}</b>${second(run)}`), mode: "text", textposition: "middle right", textfont: { size: 12 }, cliponaxis: false, hoverinfo: "skip" }];
  const layout = {
    height: row * some.length, letters: 110, legendRows: 1, margin: { l: left, b: 42 },
    xaxis: { domain: [0, first], range: [-0.05, 1], showgrid: false, zeroline: false, showticklabels: false, ...titled("Verdict") },
    yaxis: { range: [some.length - 0.5, -0.5], tickvals: rows, ticktext: names.map(lines => lines.join("<br>")), showgrid: false, zeroline: false, automargin: false },
    shapes: rows.filter(i => i % 2 === 0).map(i => ({ type: "rect", xref: "paper", x0: 0, x1: 1, y0: i - 0.5, y1: i + 0.5, fillcolor: "#f4f6f8", line: { width: 0 }, layer: "below" })),
  };
  const named = new Set();
  const once = name => (named.has(name) ? undefined : named.add(name) && name);
  panels.forEach(({ title: axisTitle, points: all, range, look }, n) => {
    const points = all.filter(p => some.includes(p.run)), xaxis = `x${n + 2}`, y = p => some.indexOf(p.run);
    layout[`xaxis${n + 2}`] = { domain: [first + n * share + 0.02, first + (n + 1) * share - 0.055], range, anchor: "y", nticks: 5, tickangle: 0, automargin: false, ...titled(axisTitle) };
    const bounded = points.filter(p => p.bound != null);
    if (bounded.length) {
      traces.push({
        xaxis, x: bounded.flatMap(p => [p.bound, p.bound, null]), y: bounded.flatMap(p => [y(p) - 0.5, y(p) + 0.5, null]),
        name: once("the bound: the smallest slope that would matter"), mode: "lines", line: { color: GREY, dash: "dot", width: 1.2 }, hoverinfo: "skip",
      });
    }
    traces.push({
      xaxis, x: points.map(p => p.value), y: points.map(y), error_x: errorBars(points, look.color), marker: { ...look, size: 7 },
      name: once("estimate and 95% interval"), legendrank: 1, mode: "markers",
      hovertext: points.map(p => `${signed(p.value)} ${interval(p.low, p.high)}`), hoverinfo: "text",
    });
    traces.push({
      xaxis, x: points.map(() => range[1]), y: points.map(y), text: points.map(p => signed(p.value)),
      mode: "text", textposition: "middle right", textfont: { color: look.color }, cliponaxis: false, hoverinfo: "skip",
    });
    for (const [key, name, symbol] of [["unprimed", "this run with no prime (unprimed)", "x-thin-open"], ["paper", "the paper's slope", "diamond-open"]]) {
      const own = points.filter(p => p[key] != null);
      if (own.length) traces.push({ xaxis, x: own.map(p => p[key]), y: own.map(y), name: once(name), mode: "markers", marker: { symbol, color: "#222", size: 8 }, hovertemplate: `${name}: %{x:+.3f}<extra></extra>` });
    }
  });
  const links = some.map(run => element("div", { style: `line-height: ${row}px; height: ${row}px` }, run.link ? reportLink(run, "report") : ""));
  return chart(title, traces, layout, element("div", { className: "links" }, ...links));
}

function drawMultiples({ judged, statistic }) {
  const values = (run, fit) => run.groups.map(group => group[`${fit.statistic}_${fit.condition}`]);
  const unprimed = run => (statistic === "published" ? fitsOf(run, "unprimed") : []);
  const charts = kinds(judged.filter(run => fitsOf(run, statistic).length), statistic).flatMap(alike => {
    const name = statisticOf(alike[0], statistic);
    const xaxis = { range: paddedRange(alike.flatMap(run => run.groups.map(group => group.bias))), ...titled(alike[0].x), zeroline: false };
    const yaxis = {
      range: paddedRange(alike.flatMap(run => [...fitsOf(run, statistic), ...unprimed(run)].flatMap(fit => values(run, fit)))),
      ...titled(`${name === "log_odds" ? alike[0].y.replace("share", "log-odds") : alike[0].y} (${name})`), zeroline: false,
    };
    return alike.map(run => {
      const x = run.groups.map(group => group.bias);
      const ends = [Math.min(...x), Math.max(...x)];
      const line = (fit, look) => ({ x: ends, y: ends.map(end => fit.intercept + fit.slope * end), mode: "lines", hoverinfo: "skip", line: { width: 1.5, ...look } });
      const traces = fitsOf(run, statistic).flatMap((fit, n) => [
        line(fit, { color: style(n).color }),
        {
          x, y: values(run, fit), name: escaped(fit.condition), mode: "markers", marker: { ...style(n), size: x.length > 60 ? 4 : 6 },
          text: run.groups.map(group => escaped(group.group)), hovertemplate: "%{text}<br>%{x:.3f}, %{y:.3f}<extra></extra>",
        },
      ]);
      traces.push(...unprimed(run).map((fit, n) => ({ ...line(fit, { color: GREY, dash: "dash" }), name: n ? undefined : "unprimed" })));
      return chart(run.label, traces, { xaxis, yaxis, height: 260 });
    });
  });
  fill("multiples", charts, judged.filter(run => !fitsOf(run, statistic).length).map(run => [run, "it has no such slope"]));
}

// A row is one model on one corpus, and holds the numbers of one run.
function drawBiases({ judged }) {
  const biases = run => new Map(run.groups.map(group => [group.group, run.has_norms ? group.model_bias : group.bias]).filter(([, bias]) => bias != null));
  const measured = judged.filter(run => run.structures.length > 1 && biases(run).size).sort((a, b) => biases(b).size - biases(a).size);
  const rows = groupBy(measured, run => JSON.stringify([run.unprimed, run.corpus ?? run.id])).map(([run]) => run).sort((a, b) => natural(a.unprimed, b.unprimed));
  // Rows share a chart with the longest list of verbs that holds theirs and does not dwarf it.
  const widest = run => measured.find(other => other.structures[0] === run.structures[0] && other.groups.length < 4 * run.groups.length
    && run.groups.every(({ group }) => other.groups.some(each => each.group === group)));
  const charts = groupBy(rows, widest).flatMap(alike => chunks(alike, 15)).map(alike => {
    const maps = alike.map(biases), names = alike.map(run => wrapped(run.unprimed, 56));
    const verbs = distinct(maps.flatMap(map => [...map.keys()]));
    const order = new Map(verbs.map(verb => [verb, mean(maps.filter(map => map.has(verb)).map(map => map.get(verb)))]));
    verbs.sort((a, b) => order.get(a) - order.get(b));
    const isFew = verbs.length <= 30;
    const trace = {
      type: "heatmap", x: verbs.map(escaped), z: maps.map(map => verbs.map(verb => map.get(verb) ?? null)),
      zmin: 0, zmax: 1, colorscale: "Cividis", showscale: !isFew, colorbar: { thickness: 8, len: 70, lenmode: "pixels", dtick: 0.5 }, xgap: Number(isFew), ygap: 1, hoverongaps: false,
      texttemplate: isFew ? "%{z:.2f}" : "", hovertemplate: "%{x}: %{z:.3f}<extra></extra>",
    };
    return chart(`Each prime verb's unprimed ${alike[0].structures[0]} share`, [trace], {
      xaxis: { type: "category", showgrid: false, ticks: "", tickangle: -45, automargin: false }, letters: 110, margin: { b: 64 },
      yaxis: { tickvals: alike.map((_, i) => i), ticktext: names.map(lines => lines.join("<br>")), autorange: "reversed", showgrid: false, zeroline: false, ticks: "" },
      height: alike.length * (14 + 14 * Math.max(...names.map(lines => lines.length))),
    });
  });
  fill("biases", charts);
}

function drawMaps({ shown }) {
  fill("maps", shown.flatMap(run => run.panels.map(({ title, cells, unit, low, high, is_signed }) => {
    const trace = {
      type: "heatmap", z: cells.data, x: cells.columns.map(escaped), y: cells.index, zmin: low, zmax: high,
      colorscale: is_signed ? "RdBu" : "Cividis", colorbar: { thickness: 8, title: { text: unit, side: "right" } },
      hovertemplate: "layer %{y}, %{x}: %{z:.3f}<extra></extra>",
    };
    return chart(`${run.label}: ${title}`, [trace], { xaxis: { type: "category", ...titled("position") }, yaxis: { ...titled("layer"), zeroline: false } });
  })));
}
