// Tables with a run's label on the first of its rows.
function tableByRun(rows, columns) {
  const label = (row, i) => (rows[i - 1]?.run === row.run ? "" : runs[row.run].label);
  const first = [["run", label, "text"], ["condition", row => row.condition, "left"]];
  return table(rows, [...first, ...columns], (row, i) => rows[i + 1]?.run === row.run);
}

function drawFits({ finished, statistic }) {
  fill("table", tableByRun(finished.flatMap(run => fitsOf(run, statistic)), [
    ["slope", fit => signed(fit.slope) + fit.stars, "left"],
    ["interval", fit => interval(fit.ci_low, fit.ci_high)],
    ["bootstrap interval", fit => interval(fit.bootstrap_ci_low, fit.bootstrap_ci_high)],
    ["intercept", fit => fixed(fit.intercept)],
    ["R²", fit => fixed(fit.r2)],
    ["RMSE", fit => fixed(fit.rmse)],
    ["n", fit => String(fit.n)],
    ["paper's slope", fit => signed(fit.paper_slope)],
    ["intercept", fit => fixed(fit.paper_intercept)],
    ["R²", fit => fixed(fit.paper_r2)],
    ["RMSE", fit => fixed(fit.paper_rmse)],
  ]));
}

function drawDifferences({ finished, statistic, baseline }) {
  const shown = new Set(finished.map(run => run.id));
  const rows = differences.filter(row => row.baseline === baseline && row.statistic === statistic && shown.has(row.run));
  fill("differences", tableByRun(rows.sort((a, b) => a.run - b.run), [
    ["difference", row => signed(row.difference) + row.stars, "left"],
    ["interval", row => interval(row.ci_low, row.ci_high)],
  ]));
  document.getElementById("differences").hidden = differences.length === 0;  // another baseline may have rows
}

function drawRuns({ shown, finished }) {
  const columns = words => [
    ["run", run => run.label, "text"],
    ...words,
    ["folder", run => run.folder, "text"],
  ];
  fill("problems", table(shown.filter(run => run.status !== "finished"),
    columns([["status", run => run.status, "left"], ["reason", run => run.words, "text"]])));
  fill("runs", table(finished,
    columns([
      ["priming", run => signed(run.priming_effect?.mean)],
      ["congruent less incongruent", run => Object.entries(run.sinclair_effect ?? {}).map(([name, effect]) => `${name} ${signed(effect.mean)}`).join(", ")],
      ["accuracy", run => fixed(run.accuracy?.unprimed)],
      ["verdict", run => run.words, "text"],
    ])));
}
