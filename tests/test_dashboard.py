import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from ife.records import UserError
from ife.report.dashboard.page import write_dashboard
from ife.runs.files import write_table
from tests.browser import opened, plotted
from tests.conftest import ROOT
from tests.simulation import analyse, noisy_study

RELEASED = ROOT / "tests" / "released"
HOSTILE = "<img src=x onerror=alert(1)></script>&_%"


@cache
def results_for(slope, seed):
    trials = noisy_study(np.random.default_rng(seed), slope)
    return analyse(trials.replace({"v00": HOSTILE, "v01": "null"}))


def write_run(folder, *overrides, slope=0.0, size=10**8, **record):
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
    results = results_for(slope, config["seed"])
    folder.mkdir(parents=True)
    write_table(results.fits, folder / "fits.csv")
    write_table(results.groups, folder / "groups.csv")
    content = {
        "format_version": 1,
        "status": "finished",
        "config": config,
        "model": {"parameters": size, "dtype": "float32"},
        "corpus": {"structures": ["PD", "DO"]},
        "priming_effect": asdict(results.priming),
        "axes": results.axes._asdict(),
        **results.effects,
        "verdict": asdict(results.verdict),
    }
    (folder / "run.json").write_text(json.dumps(content | record))


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    write_run(root / "0")
    write_run(root / "1", "model=gpt2-large", slope=-0.1, size=10**9)
    write_run(root / "2", "corpus=nopronoun")
    for lr, slope in ((1e-4, 0.0), (1e-3, -0.1)):
        for seed in (0, 1):
            measured = {"drift": {"mean": 100 * lr + seed}, "prime_loss": {"after": 3}}
            settings = "mode=finetune", f"optimizer.lr={lr}", f"seed={seed}"
            write_run(root / f"tuned-{lr}-{seed}", *settings, slope=slope, **measured)
    shutil.copytree(root / "tuned-0.0001-0", root / "tuned-0.0001-0" / "earlier-abc")
    ended = {"status": "failed", "error": HOSTILE, "diverged": True}
    write_run(root / "x-diverged", "mode=finetune", "optimizer.lr=0.1", **ended)
    write_run(root / "x-killed", "model=gpt2-medium", status="running")
    write_run(root / "x-later", format_version=99)
    write_run(root / "x-torn")
    (root / "x-torn" / "fits.csv").write_text("statistic,cond")
    return write_dashboard([root], root / "dashboard.html")


def test_the_tables_hold_each_fit_beside_the_papers(dashboard):
    table = pd.read_csv(dashboard.files[1], index_col=["label", "statistic", "condition"])
    row = table.loc["gpt2-large, concat, pronoun, seed=0", "published", "DO-PD"]
    assert row["slope"] == pytest.approx(results_for(-0.1, 0).lines["published"]["DO-PD"].slope)
    assert (row["paper_slope"], row["paper_intercept"], row["stars"]) == (-0.037, 0.241, "****")
    assert table["paper_slope"].notna().sum() == 3 * 2  # the paper has no LoRA and no `adjusted`
    assert rf"${row['slope']:+.3f}^{{****}}$" in dashboard.files[2].read_text()


def test_the_page_in_a_browser(dashboard):
    large, results = "gpt2-large, concat, pronoun, seed=0", results_for(-0.1, 0)
    with opened(dashboard.page) as page:
        problems = page.locator("#problems td:nth-child(2)").all_inner_texts()
        assert problems == ["diverged", "unfinished", "unreadable", "unreadable"]
        assert HOSTILE in page.inner_text("#problems")

        page.select_option("#statistic", "adjusted")
        multiples = plotted(page, "multiples")
        assert multiples[large][0][1]["y"] == pytest.approx(
            results.groups["adjusted_PD-PD"], abs=1e-5
        )
        assert len({tuple(layout["yaxis"]["range"]) for _, layout in multiples.values()}) == 1
        page.locator("#multiples .point").first.hover(force=True)
        assert HOSTILE in page.text_content(".hovertext")
        assert page.locator("img").count() == 0

        sizes = plotted(page, "size")
        assert set(sizes) == {"concat, pronoun", "concat, nopronoun", "finetune (lora), pronoun"}
        assert sizes["concat, pronoun"][0][0]["y"][1] == pytest.approx(-0.1, abs=0.04)
        ((heatmap,), _), *_ = plotted(page, "biases").values()
        assert np.shape(heatmap["z"]) == (3, 22)
        assert "null" in heatmap["x"]

        assert page.input_value("#axis") == "optimizer.lr"
        (drift,), layout = plotted(page, "sweep")["Drift"]
        assert drift["y"] == pytest.approx([0.51, 0.6])
        assert drift["error_y"]["array"] == pytest.approx([0.5, 0.5])
        assert [(note["text"], note["x"]) for note in layout["annotations"]] == [("diverged", -1)]

        gap = (
            results.lines["adjusted"]["PD-PD"].slope
            - results_for(0.0, 0).lines["adjusted"]["PD-PD"].slope
        )
        assert f"{-gap:.3f}****" in page.locator("#differences tr", has_text=large).inner_text()

        page.click("summary:text-is('mode')")
        page.uncheck("input[value=finetune]")
        assert len(plotted(page, "multiples")) == 3
        assert "finetune" not in page.inner_text("#table")
        with page.expect_download() as download:
            page.click("a:text('LaTeX')")
        assert download.value.path().read_bytes() == dashboard.files[2].read_bytes()


@pytest.mark.parametrize(
    ("runs", "labels"),
    [
        ([[]], ["gpt2, concat, pronoun"]),
        ([["seed=1"], ["seed=2", "model.device=cpu", "wandb.group=a"]], ["seed=1", "seed=2"]),
        ([["model.device=cpu"], ["model.device=cuda"]], ["device=cpu", "device=cuda"]),
        ([["model.name=a/m"], ["model.name=b/m"]], ["id=a/m", "id=b/m"]),
        ([[], ["corpus.pronoun_slot=theme"]], ["pronoun", "pronoun theme"]),
        ([[], []], ["gpt2, concat, pronoun", "gpt2, concat, pronoun (2)"]),
    ],
)
def test_a_label_holds_just_what_differs(tmp_path, runs, labels):
    for number, overrides in enumerate(runs):
        write_run(tmp_path / str(number), *overrides)
    assert list(write_dashboard([tmp_path], tmp_path / "d.html").table["label"].unique()) == labels


def test_several_sizes_give_a_figure_that_replaces_only_its_own_kind(tmp_path):
    write_run(tmp_path / "0")
    write_dashboard([tmp_path], tmp_path / "d.html")
    write_run(tmp_path / "1", "model=gpt2-large", size=10**9)
    (tmp_path / "d-size.png").write_text("mine")
    with pytest.raises(UserError, match=r"d-size\.png is not from a dashboard"):
        write_dashboard([tmp_path], tmp_path / "d.html")
    (tmp_path / "d-size.png").unlink()
    write_dashboard([tmp_path], tmp_path / "d.html")
    assert (tmp_path / "d-size.pdf").read_bytes().startswith(b"%PDF")
    write_dashboard([tmp_path / "0"], tmp_path / "d.html")
    assert not list(tmp_path.glob("d-size*"))


def test_a_repeated_run_is_no_further_seed(tmp_path):
    for name, lr in enumerate([1e-4, 1e-4, 1e-3]):
        write_run(tmp_path / str(name), "mode=finetune", f"optimizer.lr={lr}")
    with opened(write_dashboard([tmp_path], tmp_path / "d.html").page) as page:
        (slopes,), _ = plotted(page, "sweep")["Slope, PD-PD"]
    assert min(slopes["error_y"]["array"]) > 0.01


def test_slopes_on_other_axes_are_not_subtracted(tmp_path):
    write_run(tmp_path / "0")
    write_run(tmp_path / "1", axes={"x": "norms", "y": "share"})
    assert pd.read_csv(write_dashboard([tmp_path], tmp_path / "d.html").files[3]).empty


def test_users_text_stays_text_in_the_tables(tmp_path):
    for number, name in enumerate(["=1+1", "50%_&"]):
        write_run(tmp_path / str(number), f"model.name='{name}'")
    _, csv, latex, *_ = write_dashboard([tmp_path], tmp_path / "d.html").files
    assert '"\'=1+1"' in csv.read_text()
    assert r"50\%\_\& &" in latex.read_text()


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


def test_a_page_of_failures_alone_still_opens(tmp_path):
    write_run(tmp_path / "0", status="failed", error="No access.")
    with opened(write_dashboard([tmp_path], tmp_path / "d.html").page) as page:
        assert page.locator("section:visible").count() == 1


def test_a_folder_without_runs_is_named(tmp_path):
    shutil.copytree(RELEASED / "store-1", tmp_path / "store")
    assert "There is no run in store" in command(tmp_path, "store").stderr
