// Agreement between mechanisms, and the heat maps of probes and vectors.
const agreement = records(data.agreement);

function drawAgreement({ finished }) {
  const shown = new Set(finished.map(run => run.id));
  const rows = agreement.filter(row => shown.has(row.run));
  const level = name => row => row.levels.find(each => each.level === name);
  const lines = [...groupBy(rows, row => `${row.run} ${row.prime_structure}`).values()]
    .map(levels => ({ run: levels[0].run, condition: `${levels[0].prime_structure} primes`, levels }));
  fill("agreement", tableByRun(lines, [["beside", line => runs[line.levels[0].concat].label, "text"], ...[["trial", "trial"], ["prime", "prime"], ["group", "verb"]].flatMap(([name, words]) => [
    [`r by ${words}`, line => signed(level(name)(line)?.r)],
    ["shuffled", line => interval(level(name)(line)?.shuffled_low, level(name)(line)?.shuffled_high)],
  ])]));

  const structures = distinct(rows.map(row => row.prime_structure));
  const charts = [...groupBy(rows.filter(row => row.points), row => row.run)].map(([id, byStructure]) => {
    const traces = byStructure.map(({ prime_structure, points: [names, x, y] }) => ({
      x, y, text: names.map(escaped), mode: "markers", marker: { ...style(structures.indexOf(prime_structure)), size: 6 },
      hovertemplate: "%{text}<br>%{x:.3f}, %{y:.3f}<extra></extra>",
    }));
    const titled = text => ({ title: { text: escaped(text) } });
    return chart(runs[id].label, traces, { xaxis: titled("shift in concat"), yaxis: titled(`shift in ${runs[id].mode}`) });
  });
  fill("agreement-charts", charts, structures.map((name, n) => legendEntry(n, `${name} primes`)));
}

function drawMaps({ finished }) {
  fill("maps", finished.flatMap(run => run.panels.map(({ title, cells, unit, low, high, is_signed }) => {
    const trace = {
      type: "heatmap", z: cells.data, x: cells.columns.map(escaped), y: cells.index, zmin: low, zmax: high,
      colorscale: is_signed ? "RdBu" : "Cividis", colorbar: { thickness: 8, title: { text: unit, side: "right" } },
      hovertemplate: "layer %{y}, %{x}: %{z:.3f}<extra></extra>",
    };
    return chart(`${run.label}: ${title}`, [trace], { xaxis: { type: "category" }, yaxis: { title: { text: "layer" }, zeroline: false } });
  })));
}
