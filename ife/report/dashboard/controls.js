// The filters and switches. Any change draws the page again.
const excluded = new Map();
const valueOf = (run, key) => (key === "status" ? run.status : run.settings[key]);

function offer(id, choices) {
  const select = document.getElementById(id);
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, words]) => element("option", { value }, words)));
  if (choices.some(([value]) => String(value) === chosen)) select.value = chosen;
  select.onchange = draw;
  return select.value;
}

function filterFor(key) {
  const values = inOrder(distinct(runs.map(run => valueOf(run, key)).filter(value => value != null)));
  const hidden = new Set();
  excluded.set(key, hidden);
  const boxes = values.map(value => element("label", {}, element("input", {
    type: "checkbox", checked: true, value,
    onchange({ target }) {
      target.checked ? hidden.delete(value) : hidden.add(value);
      target.closest("details").className = hidden.size ? "narrowed" : "";
      draw();
    },
  }), ` ${value}`));
  const summary = element("summary", {}, key.replace(/\.name$/, ""));
  return values.length > 1 ? [element("details", { name: "filter" }, summary, element("div", {}, ...boxes))] : [];
}

function draw() {
  const shown = runs.filter(run => [...excluded].every(([key, hidden]) => !hidden.has(valueOf(run, key))));
  const view = {
    shown,
    finished: shown.filter(run => run.status === "finished"),
    statistic: offer("statistic", distinct(runs.flatMap(run => run.fits.map(fit => fit.statistic))).map(name => [name, name])),
    axis: offer("axis", sweptKeys(shown).map(key => [key, key])),
    baseline: Number(offer("baseline", inOrder(distinct(differences.map(row => row.baseline))).map(id => [id, runs[id].label]))),
  };
  const statuses = [...groupBy(shown, run => run.status)].map(([status, some]) => `${some.length} ${status}`);
  document.getElementById("count").textContent = `${shown.length} of ${runs.length} runs: ${statuses.join(", ")}`;
  for (const part of [drawRuns, drawFits, drawSweep, drawSizes, drawMultiples, drawBiases, drawAgreement, drawMaps, drawDifferences]) part(view);
}

document.getElementById("filters").append(...[...data.keys, "status"].flatMap(filterFor));
draw();
