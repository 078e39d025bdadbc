"""The dashboard, on run folders made from simulated trials."""

import io
import json
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

import ife
from ife.analysis.uncertainty import controlled_line
from ife.records import ANSWER, UserError
from ife.report.dashboard.differences import difference_table
from ife.report.dashboard.figures import comparison_figures
from ife.report.dashboard.page import write_dashboard
from ife.report.dashboard.runs import Run, read_run
from ife.report.dashboard.sweeps import sweep_axes
from ife.run.config import compose_job
from ife.runs.files import write_table
from ife.runs.labels import differences, differing_keys, label, settings_of
from tests.browser import opened, plotted, saved
from tests.conftest import ROOT
from tests.simulation import analyse, crossed_study, noisy_study, task_study

RELEASED = ROOT / "tests" / "released"
HOSTILE = "<img src=x onerror=alert(1)></script>&_%"
LARGE = "gpt2-large, concat, pronoun, seed=0"


@cache
def results_for(slope, seed, corpus="pronoun"):
    rng = np.random.default_rng(seed)
    if corpus == "addition":
        return analyse(task_study(rng, true=slope), (ANSWER,))
    if corpus == "wide":
        return analyse(crossed_study(rng, slope=slope, of_set=0.03, alone=4))
    return analyse(noisy_study(rng, slope).replace({"v00": HOSTILE, "v01": "null"}))


@cache
def defaults(corpus, mode):
    return compose_job({"corpus": corpus, "mode": mode})


def config_of(corpus="pronoun", mode="concat", **changes):
    """A change is named with __ for the dot, as in optimizer__lr."""
    config = defaults(corpus, mode).copy()
    for key, value in changes.items():
        OmegaConf.update(config, key.replace("__", "."), value, force_add=True)
    return OmegaConf.to_container(config, resolve=True)


def write_run(folder, corpus="pronoun", slope=0.0, size=10**8, record=(), **changes):
    config = config_of(corpus, **changes)
    results = results_for(slope, config["seed"], corpus if corpus != "nopronoun" else "pronoun")
    folder.mkdir(parents=True)
    write_table(results.fits, folder / "fits.csv")
    write_table(results.groups, folder / "groups.csv")
    (folder / "report.html").write_text(folder.name)
    content = {
        "format_version": 1,
        "status": "finished",
        "config": config,
        "model": {"parameters": size, "dtype": "float32"},
        "corpus": {
            "structures": [ANSWER] if corpus == "addition" else ["PD", "DO"],
            "hash": f"{config['seed']}{corpus}",
        },
        "priming_effect": asdict(results.priming),
        "axes": results.axes._asdict(),
        **results.effects,
        "verdict": asdict(results.verdict),
    }
    (folder / "run.json").write_text(json.dumps(content | dict(record)))


def write_tuned(folder, lr, drift=0.0, **settings):
    measured = {"drift": {"mean": drift}, "prime_loss": {"before": 6.0, "after": 3.0}}
    write_run(folder, mode="finetune", optimizer__lr=lr, record=measured, **settings)


def compare(folder):
    return write_dashboard([folder], folder / "d.html", with_figures=False)


def write_mixed_runs(root):
    write_run(root / "0")
    write_run(root / "1", slope=-0.1, size=10**9, model__name="openai-community/gpt2-large")
    write_run(root / "2 #?", "wide")
    write_run(root / "3", "addition", slope=0.1)
    for lr, slope in ((1e-4, 0.0), (1e-3, -0.1)):
        for seed in (0, 1):
            drift = 500 * lr + seed / 50
            write_tuned(root / f"tuned-{lr}-{seed}", lr, drift, slope=slope, seed=seed)
    write_tuned(root / "tuned-alone", 3e-4, corpus="nopronoun")
    shutil.copytree(root / "tuned-0.0001-0", root / "tuned-0.0001-0" / "earlier-abc")
    ended = {"status": "failed", "error": HOSTILE, "diverged": True}
    write_run(root / "x-diverged", mode="finetune", optimizer__lr=0.1, record=ended)
    write_run(root / "x-killed", model__name="gpt2-medium", record={"status": "running"})
    write_run(root / "x-later", record={"format_version": 99})
    write_run(root / "x-torn")
    (root / "x-torn" / "fits.csv").write_text("statistic,cond")


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    write_mixed_runs(root := tmp_path_factory.mktemp("runs"))
    return write_dashboard([root], root / "d.html")


@pytest.fixture(scope="module")
def browser(dashboard):
    with opened(dashboard.page) as page:
        yield page


@pytest.fixture
def page(browser):
    browser.click("#reset")
    return browser


def beside(dashboard, name):
    return dashboard.page.with_name(f"d-{name}")


def keep_only(page, name, value):
    page.click(f"summary:text-is('{name}')")
    page.click(f"details[open] label:has(input[value='{value}']) + button")
    page.click("h1")


def test_the_first_screen_gives_each_verdict_with_its_deciding_slopes(page):
    (traces, layout), (task, _) = plotted(page, "verdicts").values()
    box = page.locator("#verdicts figure").last.bounding_box()
    assert box["y"] + box["height"] < 768
    row, results = layout["yaxis"]["ticktext"].index(LARGE), results_for(-0.1, 0)
    assert traces[0]["text"][row] == "<b>found</b>"
    priming, *slopes = (trace for trace in traces if "error_x" in trace)
    assert priming["x"][row] == pytest.approx(results.priming.mean)
    for trace, fit in zip(slopes, results.lines["controlled"].values(), strict=True):
        high = trace["x"][row] + trace["error_x"]["array"][row]
        assert (trace["x"][row], high) == pytest.approx((fit.slope, fit.ci_high), abs=1e-5)
    bounds = [{x for t in each if "line" in t for x in t["x"] if x} for each in (traces, task)]
    assert bounds == [{-0.03}, {0.03}]
    net = results_for(0.1, 0, "addition").lines["net"]["demonstration"]
    assert task[-2]["x"] == pytest.approx([net.slope], abs=1e-5)

    problems = page.locator("#problems td:nth-child(2)").all_inner_texts()
    assert problems == ["diverged", "unfinished", "unreadable", "unreadable"]
    assert HOSTILE in page.inner_text("#problems")


def test_published_is_one_click_away_with_each_runs_own_unprimed_line(page):
    page.check("input[value=published]")
    (traces, _), _ = plotted(page, "verdicts").values()
    named = {trace.get("name"): trace["x"] for trace in traces}
    assert named["this run with no prime (unprimed)"][:3] == pytest.approx(
        [-1 / 21, -1 / 21, 0], abs=1e-5
    )
    assert named["the paper's slope"] == [0.011, 0.011]
    assert not [trace for trace in traces if "line" in trace]  # the bound is not for this slope
    assert "the paper's RMSE" in page.inner_text("#table")

    traces, _ = plotted(page, "multiples")[LARGE]
    expected = results_for(-0.1, 0).groups["published_PD-PD"]
    assert traces[1]["y"] == pytest.approx(expected, abs=1e-5)
    (line,) = (trace for trace in traces if trace.get("name") == "unprimed")
    assert np.diff(line["y"]) / np.diff(line["x"]) == pytest.approx(-1 / 21, abs=1e-5)
    page.locator("#multiples .point").first.hover(force=True)
    assert HOSTILE in page.text_content(".hovertext")
    assert page.locator("img").count() == 0


def test_a_sweep_of_rates_shows_every_run_with_concat_and_the_damage(page):
    assert page.input_value("#axis") == "optimizer.lr"
    charts = plotted(page, "sweep")
    assert all(layout["yaxis"]["title"]["text"] for _, layout in charts.values())

    def parts(title):
        traces, _ = next(chart for name, chart in charts.items() if name.startswith(title))
        return {t.get("meta", t.get("name")): t for t in reversed(traces) if t["y"] != [None]}

    assert parts("Drift")["pronoun"]["y"] == pytest.approx([0.06, 0.51])
    assert parts("Drift")["pronoun"]["error_y"]["array"] == pytest.approx([0.01, 0.01])
    assert parts("Drift")["damaged"]["y"] == pytest.approx([0.51])
    assert parts("Drift")["nopronoun"]["y"] == [0]  # it has no partner
    assert parts("The prime's loss")["before training"]["y"] == [6, 6]
    concat = results_for(0.0, 0).lines["controlled"]["DO-PD"].slope
    assert parts("Slope in DO-PD")["concat"]["y"] == pytest.approx([concat] * 2, abs=1e-5)
    layout = charts["Priming"][1]
    assert [note["text"] for note in layout["annotations"]] == ["diverged"]
    assert min(shade["x0"] for shade in layout["shapes"]) == pytest.approx(np.log10(3e-7) / 2)
    left_out = page.inner_text("#sweep .left-out")
    assert all(name in left_out for name in (LARGE, "wide", "addition", "gpt2-medium", "x-torn"))
    assert "finetune" not in left_out

    page.select_option("#axis", "mode.name")
    ticks = plotted(page, "sweep")["Priming"][1]["xaxis"]["ticktext"]
    assert ticks[:3] == ["concat", "finetune, lr=0.0001", "finetune, lr=0.0003"]


def test_a_row_of_biases_is_one_runs(page):
    (_, layout), ((heat,), _) = sorted(
        plotted(page, "biases").values(), key=lambda chart: len(chart[0][0]["x"])
    )
    assert len(layout["yaxis"]["ticktext"]) == 4  # the modes of one model and corpus share a row
    (row,) = heat["z"]
    expected = results_for(0.0, 0, "wide").groups["bias"]
    assert row == pytest.approx(sorted(expected), abs=1e-5)


def test_filters_mean_what_they_say_and_outlast_a_reload(page):
    keep_only(page, "optimizer.lr", "0.001")
    page.check("input[value=adjusted]")
    page.reload()
    assert page.inner_text("#count").startswith("2 of 13 runs")
    assert page.is_checked("input[value=adjusted]")
    assert all("lr=0.001" in name for name in page.locator("#baseline option").all_inner_texts())
    assert "differs, in seed" in page.inner_text("#differences")

    table = pd.read_csv(io.StringIO(saved(page, "#csv")))
    assert table[["optimizer.lr", "statistic"]].to_numpy().tolist() == [[0.001, "adjusted"]] * 4
    assert table["drift"].tolist() == pytest.approx([0.5, 0.5, 0.52, 0.52])
    latex = saved(page, "#latex")
    assert (latex.count("lr=0.001"), latex.count("gpt2"), latex.count("Statistic:")) == (2, 2, 1)
    assert f"${table['slope'][0]:+.3f}^" in latex

    page.click("#reset")
    assert page.inner_text("#count").startswith("13 of 13 runs")
    page.go_back()
    page.wait_for_selector("#count:has-text('2 of 13')")


def test_differences_cover_priming_and_name_another_corpus(page):
    rows = page.locator("#differences tbody tr").all_inner_texts()
    slopes = (results_for(s, 0).lines["controlled"]["PD-PD"].slope for s in (0.0, -0.1))
    assert all(words in rows[0] for words in (LARGE, "the same", "priming, PD minus DO"))
    assert f"{next(slopes) - next(slopes):.3f}****" in rows[1]
    assert "differs, in corpus.name" in rows[3]
    assert "addition" in page.inner_text("#differences .left-out")
    page.check("input[value=published]")
    assert "not given" in page.locator("#differences tbody tr").all_inner_texts()[4]


def test_an_svg_has_its_title_legend_and_axes(page):
    page.locator("#multiples").scroll_into_view_if_needed()
    plotted(page, "multiples")
    texts = set(ElementTree.fromstring(saved(page, "#multiples .save")).itertext())
    y_axis = "PD share of the targets (controlled)"
    assert texts >= {"gpt2, concat, pronoun, seed=0", "PD-PD", "DO-PD", y_axis}


def test_printing_draws_every_chart(page):
    assert page.locator(".chart:not(:has(svg))").count() > 0
    assert page.pdf(prefer_css_page_size=True).startswith(b"%PDF")
    assert page.locator(".chart:not(:has(svg))").count() == 0


def test_each_run_links_to_its_report(page, dashboard):
    links = page.eval_on_selector_all("#verdicts a", "all => all.map(a => a.href)")
    assert len(links) == 9
    assert links[2] == (dashboard.page.parent / "2 #?" / "report.html").as_uri()


def test_a_link_never_names_a_private_folder(tmp_path, monkeypatch):
    write_run(tmp_path / "ada" / "runs" / "0")
    monkeypatch.chdir(tmp_path / "ada")
    for out, link in (
        ("../d.html", '"./ada/runs'),
        ("a/d.html", '"./../runs'),
        ("../b/d.html", "null"),
    ):
        page = write_dashboard([Path("runs")], Path(out)).page.read_text()
        assert f'"link": {link}' in page
    assert "ada/" not in page


def test_the_tables_hold_each_fit_beside_the_papers(dashboard):
    table = pd.read_csv(
        beside(dashboard, "table1.csv"), index_col=["label", "statistic", "condition"]
    )
    row = table.loc[LARGE, "published", "DO-PD"]
    assert row["slope"] == pytest.approx(results_for(-0.1, 0).lines["published"]["DO-PD"].slope)
    assert (row["paper_slope"], row["paper_intercept"], row["stars"]) == (-0.037, 0.241, "****")
    assert table["paper_slope"].notna().sum() == 2 * 2  # the paper has no LoRA and no `adjusted`
    assert rf"${row['slope']:+.3f}^{{****}}$" in beside(dashboard, "table1.tex").read_text()


def test_the_tidy_table_has_every_run_and_setting(dashboard):
    table = pd.read_csv(beside(dashboard, "runs.csv"))
    assert table["label"].nunique() == 13
    tuned = table.query("`optimizer.lr` == 0.001 and seed == 1 and statistic == decides")
    columns = ["prime_loss_before", "prime_loss_after", "drift", "priming", "mode.steps"]
    expected = [6, 3, 0.52, results_for(-0.1, 1).priming.mean, 10]
    assert tuned[columns].to_numpy() == pytest.approx(np.array([expected] * 2))
    assert table.query("status == 'diverged'")["optimizer.lr"].tolist() == [0.1]


def test_the_figures_show_the_deciding_slopes(dashboard):
    for name in ("verdicts", "sweep", "size"):
        assert beside(dashboard, f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert beside(dashboard, f"{name}.png").read_bytes().startswith(b"\x89PNG")
    names = ["0", "tuned-0.0001-0", "tuned-0.001-0"]
    runs = [read_run(dashboard.page.parent / name) for name in names]
    settings = [run.settings for run in runs]
    axes = sweep_axes(dict(enumerate(settings)), differing_keys(settings))
    figures = comparison_figures(runs, names, axes)
    level, falling = (results_for(s, 0).lines["controlled"]["DO-PD"].slope for s in (0.0, -0.1))
    forest, sweep = (figures[name].axes[2] for name in ("verdicts", "sweep"))
    assert forest.lines[0].get_xdata() == pytest.approx([level, level, falling])
    assert sweep.lines[0].get_xydata() == pytest.approx(np.array([[-4, level], [-3, falling]]))
    (concat,) = (line for line in sweep.lines if line.get_linestyle() == "--")
    assert concat.get_ydata()[0] == pytest.approx(level)


def test_a_figure_replaces_only_a_dashboards_figure(tmp_path):
    write_run(tmp_path / "0")
    write_run(tmp_path / "1", seed=1)
    compare(tmp_path)
    (tmp_path / "d-verdicts.png").write_text("mine")
    with pytest.raises(UserError, match=r"d-verdicts\.png is not from a dashboard"):
        write_dashboard([tmp_path], tmp_path / "d.html")
    (tmp_path / "d-verdicts.png").unlink()
    files = write_dashboard([tmp_path], tmp_path / "d.html").files
    assert not [path for path in files if str(tmp_path).encode() in path.read_bytes()]
    write_dashboard([tmp_path / "0"], tmp_path / "d.html")
    assert not list(tmp_path.glob("d-verdicts*"))  # they would show other runs than the page


def test_users_text_stays_text_in_the_exports(tmp_path):
    for number, name in enumerate(["=1+1", "50%_&#\\{ ~^ [x] $", "<b>a;@b"]):
        write_run(tmp_path / str(number), model__name=name)
    dashboard = compare(tmp_path)
    assert all('"\'=1+1"' in beside(dashboard, n).read_text() for n in ("table1.csv", "runs.csv"))
    assert r"50\%\_\&\#" in beside(dashboard, "table1.tex").read_text()
    with opened(dashboard.page) as page:
        assert all(cell in saved(page, "#csv") for cell in ('"\'=1+1"', "a;'@b"))
        assert "<b>a;@b" in ElementTree.fromstring(saved(page, "#verdicts .save")).itertext()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles_within_the_width_of_the_text(tmp_path):
    write_run(tmp_path / "0")
    write_run(tmp_path / "1", "addition", model__name="a\\b " + "50%_&#{ ~^ [x] $ é " * 9)
    compare(tmp_path)
    text = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{d-table1}"
    (tmp_path / "paper.tex").write_text(text + r"\end{document}")
    latex = "pdflatex", "-interaction=nonstopmode", "paper"
    log = subprocess.run(latex, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert (log.returncode, re.findall("Overfull.*", log.stdout)) == (0, [])


@pytest.mark.parametrize(
    ("runs", "labels"),
    [
        ([{}], ["gpt2, concat, pronoun"]),
        (
            [{"seed": 1}, {"seed": 2, "model__device": "cpu", "wandb__group": "a"}],
            ["seed=1", "seed=2"],
        ),
        ([{"model__device": "cpu"}, {"model__device": "cuda"}], ["device=cpu", "device=cuda"]),
        ([{"model__name": "a/m"}, {"model__name": "b/m"}], ["id=a/m", "id=b/m"]),
        ([{}, {"corpus__pronoun_slot": "theme"}], ["pronoun", "pronoun theme"]),
        ([{}, {"corpus": "wide"}], ["pronoun", "wide"]),
        ([{"corpus__sets": 3}, {"seed": 1}], ["seed=0", "seed=1"]),
        (
            [{"corpus": "wide", "corpus__sets": n, "corpus__targets_per_verb": n} for n in (2, 3)],
            ["sets=2", "sets=3"],
        ),
        (
            [{}, {"seed": 1, "corpus__design": "crossed"}],
            ["seed=0, design=paper", "seed=1, design=crossed"],
        ),
        ([{}, {"seed": 1}, {"seeds": [0, 1]}], ["seed=0", "seed=1", "seeds=[0, 1]"]),
        ([{"study__controls": c} for c in ([], ["a", "b"])], ["controls=[]", "controls=[a, b]"]),
    ],
)
def test_a_label_holds_just_what_differs(runs, labels):
    settings = [settings_of({"config": config_of(**changes)}) for changes in runs]
    assert [label(run, differing_keys(settings)) for run in settings] == labels


def test_two_designs_cannot_be_pooled():
    one, other = (
        settings_of({"config": config_of(corpus__design=d)}) for d in ("paper", "crossed")
    )
    assert "corpus.design" in differences(one, other)


@pytest.mark.parametrize(
    ("key", "values", "xs"),
    [
        ("model.revision", ["step1000", "step10", None, "step0"], [3, 1, 0]),
        ("model.name", ["checkpoint-1000", "checkpoint-500"], [1000, 500]),
        ("model.name", ["b-step1", "a-step5"], [1, 0]),  # two trainings
        ("mode.position", ["verb", 3], [0, 1]),
    ],
)
def test_checkpoints_fall_on_a_numeric_axis(key, values, xs):
    (axis,) = sweep_axes({n: {key: value} for n, value in enumerate(values)}, [key])
    assert [place.x for place in axis.places] == pytest.approx(xs)


def test_a_repeated_run_is_no_further_seed(tmp_path):
    for name, lr in enumerate([1e-4, 1e-4, 1e-3]):
        write_tuned(tmp_path / str(name), lr)
    with opened(compare(tmp_path).page) as page:
        (slopes, *_), _ = plotted(page, "sweep")["Slope in PD-PD"]
        assert "(another run repeats it): lr=0.0001." in page.inner_text("#sweep")
    assert min(slopes["error_y"]["array"]) > 0.01


def test_slopes_on_other_axes_are_not_subtracted(tmp_path):
    write_run(tmp_path / "0")
    write_run(tmp_path / "1", record={"axes": {"x": "norms", "y": "share"}})
    table = pd.read_csv(beside(compare(tmp_path), "differences.csv"))
    assert set(table["statistic"]) == {"priming"}


def crossed_run(rng, shared, of_set):
    """Its verbs' own effects are those of every other run, and its sets have their own slopes."""
    verb, group = np.indices((len(shared), 6)).reshape(2, -1)
    bias = np.linspace(0.1, 0.9, len(shared))
    share = shared[verb] + rng.normal(0, of_set, 6)[group] * bias[verb]
    pairs = pd.DataFrame({"prime_group": verb, "bias": bias[verb], "prime": range(len(verb))})
    pairs = pairs.assign(set=group, set_id=group, target_id=group, bias_part=0.0)
    pairs["share"] = share + rng.normal(0, 0.01, len(verb))
    fit, values, error = controlled_line(pairs, "share", np.empty((len(verb), 0)))
    summary = {"x": "", "priming": 0, "priming_ci_high": 0, "prime_groups": 0, "is_earlier": False}
    return Run(
        *(Path(), "finished", ""),
        fits=pd.DataFrame([{"statistic": "controlled", "condition": "c", **asdict(fit)}]),
        groups=pd.DataFrame({"group": values.index, "bias": bias, "controlled_c": values}),
        summary=summary,
        has_sets=True,
        verb_variances={("controlled", "c"): error.by_verb.variance},
    )


@pytest.mark.parametrize(("of_set", "widest"), [(0.05, 0.11), (0.0, 0.025)])
def test_a_differences_interval_allows_for_sets_and_pairs_the_verbs(of_set, widest):
    rng, found = np.random.default_rng(0), []
    for shared in rng.normal(0, 0.03, (12, 30)):
        runs = [crossed_run(rng, shared, of_set) for _ in range(8)]
        found.append(difference_table(runs, range(8)).query("statistic == 'controlled'"))
    table = pd.concat(found)
    assert (table["ci_low"] * table["ci_high"] < 0).mean() > 0.93
    assert (table["ci_high"] - table["difference"]).mean() < widest


def test_runs_with_no_slopes_or_no_model_stand_beside_the_others(tmp_path):
    trials = noisy_study(np.random.default_rng(0), 0.0)
    bare = trials.drop(columns=["logp_unprimed", "prime_logp"])
    for name, table in (("bare", bare), ("one verb", trials.query("prime_group == 'v00'"))):
        ife.analyse_trials(table, folder=tmp_path / "scored" / name)
    write_dashboard([tmp_path / "scored"], tmp_path / "alone.html")
    write_run(tmp_path / "0")
    dashboard = write_dashboard([tmp_path], tmp_path / "d.html")
    with opened(dashboard.page) as page:
        ((traces, _),) = plotted(page, "verdicts").values()
        assert traces[0]["text"][1:] == ["<b>not tested</b>"] * 2
        assert [len(trace["x"]) for trace in traces if "error_x" in trace] == [3, 1, 1]
        assert page.locator("#differences td:text-is('not known')").count() == 2
        assert "it has no such slope" in page.inner_text("#multiples")


def command(folder, *arguments):
    python = sys.executable, "-X", "importtime", "-m", "ife.dashboard"
    return subprocess.run([*python, *arguments], cwd=folder, capture_output=True, text=True)


def test_the_command_reads_released_folders_without_torch(tmp_path):
    process = command(tmp_path, RELEASED, "--out", "new/page.html")
    assert "Runs: 3 finished" in process.stdout
    assert "| pandas" in process.stderr.replace("  ", "")
    assert not [line for line in process.stderr.splitlines() if line.endswith((" torch", " wandb"))]
    with opened(tmp_path / "new" / "page.html") as page:
        assert len(plotted(page, "multiples")) == 3
        assert page.is_visible("#earlier:has-text('python -m ife.analyse')")
        for traces, layout in plotted(page, "verdicts").values():
            assert all("earlier rule" in text for text in traces[0]["text"])
            assert "slope of adjusted" in layout["xaxis3"]["title"]["text"]


def test_a_number_that_no_figure_could_draw_costs_only_its_run(tmp_path):
    priming = {"mean": 0.1, "ci_low": 0.2, "ci_high": 0.3, "n": 22}
    write_run(tmp_path / "0", record={"priming_effect": priming})
    for name in "12":
        write_run(tmp_path / name)
    fits = results_for(0.0, 0).fits
    write_table(fits.assign(slope=fits["slope"] + 1), tmp_path / "1" / "fits.csv")
    statuses = write_dashboard([tmp_path], tmp_path / "d.html").statuses
    assert statuses == {"finished": 1, "unreadable": 2}


def test_a_page_of_failures_alone_still_opens(tmp_path):
    write_run(tmp_path / "0", record={"status": "failed", "error": "No access."})
    with opened(compare(tmp_path).page) as page:
        assert page.locator("section:visible").count() == 1


def test_a_folder_without_runs_is_named(tmp_path):
    shutil.copytree(RELEASED / "store-1", tmp_path / "store")
    with pytest.raises(UserError, match="There is no run in"):
        compare(tmp_path / "store")
