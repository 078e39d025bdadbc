// The tables, and their exports, which hold what the page shows.
const differences = records(data.differences), agreement = records(data.agreement);
const reportLink = (run, words) => (run.link ? element("a", { href: run.link }, words) : words);

// A run's label stands on the first of its rows.
function tableByRun(rows, ofRun, columns) {
  const once = ([name, cell, className]) => [name, (row, i) => (rows[i - 1]?.run === row.run ? "" : cell(runs[row.run])), className];
  const first = [["run", run => reportLink(run, run.label), "text"], ...ofRun].map(once);
  return table(rows, [...first, ...columns], (row, i) => rows[i + 1]?.run === row.run);
}

function drawFits({ shown, judged, statistic }) {
  fill("table", tableByRun(judged.flatMap(run => fitsOf(run, statistic)), [
    ["verdict", verdictOf, "left"], ["statistic", run => statisticOf(run, statistic), "left"],
  ], [
    ["condition", fit => fit.condition, "left"],
    ["slope", fit => signed(fit.slope) + fit.stars, "left"],
    ["95% interval", fit => interval(fit.ci_low, fit.ci_high)],
    ["intercept", fit => fixed(fit.intercept)],
    ["R²", fit => fixed(fit.r2)],
    ["RMSE", fit => fixed(fit.rmse)],
    ["n", fit => String(fit.n)],
    ["the paper's slope", fit => signed(fit.paper_slope), "paper"],
    ["the paper's intercept", fit => fixed(fit.paper_intercept), "paper"],
    ["the paper's R²", fit => fixed(fit.paper_r2), "paper"],
    ["the paper's RMSE", fit => fixed(fit.paper_rmse), "paper"],
  ]));
  offerFile("csv", "runs.csv", () => asCsv(shown.flatMap(run => {
    const settings = Object.entries(run.settings).map(([key, value]) => [key, value === "null" ? null : String(Number(value)) === value ? Number(value) : value]);
    const own = { label: run.label, status: run.status, ...Object.fromEntries(settings), ...Object.fromEntries(data.results.map(name => [name, run[name]])) };
    const fits = fitsOf(run, statistic);
    return (fits.length ? fits : [{}]).map(({ run: _, ...fit }) => ({ ...own, ...fit }));
  })));
  offerFile("latex", "table.tex", () => groupBy(judged.filter(run => fitsOf(run, statistic).length), run => statisticOf(run, statistic)).map(alike => {
    const [head, rows, foot] = data.latex[statisticOf(alike[0], statistic)];
    return head + alike.map(run => rows[run.id]).join("") + foot;
  }).join(""));
}

function drawFactors({ judged }) {
  const rows = judged.flatMap(run => records(run.by_factor).map(row => ({ run: run.id, ...row })));
  fill("factors", tableByRun(rows, [], [
    ["factor", row => row.factor, "left"], ["level", row => row.level, "left"],
    ["priming", row => signed(row.priming)], ["95% interval", row => interval(row.ci_low, row.ci_high)],
    ["items", row => String(row.items)],
  ]));
  offerFile("factors-csv", "effects.csv", () => asCsv(rows.map(row => ({ ...row, run: runs[row.run].label }))));
}

function drawDifferences({ judged, statistic, baseline }) {
  const wanted = ["priming", baseline && statisticOf(baseline, statistic)];
  const rows = differences.filter(row => row.baseline === baseline?.id && wanted.includes(row.statistic) && judged.includes(runs[row.run]));
  rows.sort((a, b) => a.run - b.run);
  const corpusOf = run => {
    const keys = data.keys.filter(key => /^(corpus\.|seeds?$)/.test(key) && run.settings[key] !== baseline.settings[key]);
    if (!run.corpus || !baseline.corpus) return "not known";
    if (run.corpus === baseline.corpus) return run.settings["study.where"] === baseline.settings["study.where"] ? "the same" : "other trials of it";
    return element("b", {}, `differs${keys.length ? `, in ${keys.includes("corpus.name") ? "corpus.name" : keys.join(", ")}` : ""}`);
  };
  const reason = run => {
    const own = rows.filter(row => row.run === run.id);
    if (!baseline) return "no run that is shown can be the baseline";
    return !own.length ? "it measures something else" : own.length === 1 && "of the slopes, since it has none like the baseline's";
  };
  fill("differences", tableByRun(rows, [["corpus", corpusOf, "text"]], [
    ["measure", row => `${row.statistic}, ${row.condition}`, "left"],
    ["difference", row => signed(row.difference) + row.stars, "left"],
    ["95% interval", row => interval(row.ci_low, row.ci_high) || "not given"],
  ]), judged.filter(run => run !== baseline).map(run => [run, reason(run)]).filter(([, words]) => words));
  byId("differences").hidden = judged.length < 2;  // another baseline may have rows
  offerFile("differences-csv", "differences.csv", () => asCsv(rows.map(row => ({ ...row, run: runs[row.run].label, baseline: baseline.label }))));
}

function drawAgreement({ judged }) {
  const rows = agreement.filter(row => judged.includes(runs[row.run]));
  const level = (line, name) => line.levels.find(each => each.level === name);
  const lines = groupBy(rows, row => `${row.run} ${row.prime_structure}`).map(levels => ({ ...levels[0], levels }));
  fill("agreement", tableByRun(lines, [["beside", run => runs[rows.find(row => row.run === run.id).concat].label, "text"]], [
    ["primes", line => line.prime_structure, "left"],
    ...[["trial", "trial"], ["prime", "prime"], ["group", "verb"]].flatMap(([name, words]) => [
      [`r by ${words}`, line => signed(level(line, name)?.r)],
      ["shuffled", line => interval(level(line, name)?.shuffled_low, level(line, name)?.shuffled_high)],
    ]),
  ]));
  offerFile("agreement-csv", "agreement.csv", () => asCsv(rows.map(row => ({ ...row, run: runs[row.run].label, concat: runs[row.concat].label }))));
}

function drawRuns({ shown }) {
  const columns = middle => [["run", run => reportLink(run, run.label), "text"], ...middle, ["folder", run => run.folder, "text"]];
  fill("problems", table(shown.filter(run => run.status !== "finished"), columns([["status", run => run.status, "left"], ["reason", run => run.words, "text"]])));
  fill("runs", table(shown.filter(run => run.status === "finished"), columns([["verdict", run => (run.is_earlier ? "By the earlier rule: " : "") + run.words, "text"]])));
  byId("unlinked").hidden = !shown.some(run => run.has_report && !run.link);
}
