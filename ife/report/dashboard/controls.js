// The filters and switches. The address holds them all, and any change draws the page again.
const NOT_SET = "(not set)";
const valueOf = (run, key) => (key === "status" ? run.status : run.settings[key] ?? NOT_SET);
const filters = new Map([...data.keys, "status"].map(key => [key, inOrder(distinct(runs.map(run => valueOf(run, key))))]).filter(([, values]) => values.length > 1));
const statistics = ["verdict", "controlled", "net", "alone", "published", "adjusted", "log_odds", "unprimed"].filter((name, place) => runs.some(run => (place ? fitsOf(run, name) : run.fits).length));
const baselines = new Set(differences.map(row => row.baseline));
const address = () => new URLSearchParams(location.hash.slice(1));
let drawnFor;

// The address lists the values that a filter keeps.
const kept = key => (address().has(`only.${key}`) ? address().getAll(`only.${key}`) : filters.get(key));
const keep = (key, values) => change(`only.${key}`, values.length === filters.get(key).length ? [] : values.length ? values : [""]);

function change(name, values) {
  const view = address();
  view.delete(name);
  for (const value of values) view.append(name, value);
  location.hash = String(view) || "all";  // an empty one would scroll to the top
  draw();
}

function offer(id, choices, nameOf) {
  const chosen = choices.find(choice => nameOf(choice) === address().get(id)) ?? choices[0];
  byId(id).replaceChildren(...choices.map(choice => element("option", { value: nameOf(choice), selected: choice === chosen }, nameOf(choice))));
  byId(id).onchange = ({ target }) => change(id, [target.value]);
  return chosen;
}

function filterFor([key, values]) {
  const boxes = values.map(value => element("div", {},
    element("label", {}, element("input", {
      type: "checkbox", name: key, value,
      onchange: ({ target }) => keep(key, values.filter(each => (each === value ? target.checked : kept(key).includes(each)))),
    }), ` ${value} `),
    element("button", { onclick: () => keep(key, [value]) }, "only")));
  return element("details", { name: "filter" }, element("summary", {}, key.replace(/\.name$/, "")), element("div", {}, ...boxes));
}

function draw() {
  drawnFor = location.hash;
  const narrowed = [...filters].map(([key, values]) => [key, kept(key), values]).filter(([, some, values]) => values.some(value => !some.includes(value)));
  const shown = runs.filter(run => narrowed.every(([key, some]) => some.includes(valueOf(run, key))));
  const judged = shown.filter(run => run.verdict);
  const view = {
    shown, judged,
    statistic: statistics.includes(address().get("statistic")) ? address().get("statistic") : "verdict",
    axis: offer("axis", axes.filter(axis => spreadsOut(axis, shown)), axis => axis.key),
    baseline: offer("baseline", judged.filter(run => baselines.has(run.id)), run => run.label),
  };
  for (const box of byId("filters").querySelectorAll("input")) {
    box.checked = kept(box.name).includes(box.value);
    box.closest("details").className = narrowed.some(([key]) => key === box.name) ? "narrowed" : "";
  }
  for (const button of byId("statistic").querySelectorAll("input")) button.checked = button.value === view.statistic;
  for (const words of document.querySelectorAll("[data-statistic]")) words.hidden = words.dataset.statistic !== view.statistic || !judged.length;
  const statuses = groupBy(shown, run => run.status).map(some => `${some.length} ${some[0].status}`);
  const only = narrowed.map(([key, some]) => ` Only ${key}: ${some.join(", ") || "none"}.`);
  byId("count").textContent = `${shown.length} of ${runs.length} runs${shown.length ? `: ${statuses.join(", ")}` : ""}.${only.join("")}`;
  for (const part of [drawVerdicts, drawFactors, drawRuns, drawSweep, drawFits, drawDifferences, drawMultiples, drawBiases, drawAgreement, drawMaps]) part(view);
}

byId("statistic").append(...statistics.map(value => element("label", {},
  element("input", { type: "radio", name: "statistic", value, onchange: () => change("statistic", [value]) }), value === "verdict" ? "as in the verdict" : value)));
byId("statistic").hidden = !statistics.length;
byId("filters").append(...[...filters].map(filterFor));
byId("reset").onclick = () => {
  location.hash = "";
  draw();
};
addEventListener("click", ({ target }) => document.querySelectorAll("#filters details").forEach(menu => { menu.open &&= menu.contains(target); }));
addEventListener("hashchange", () => location.hash === drawnFor || draw());
draw();
