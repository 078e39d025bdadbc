"""`check=true`, what a job does before it imports torch, and the model that a sweep keeps."""

import gc
import re
import subprocess
import sys
import time
import weakref
from types import SimpleNamespace

import pytest

from ife.backends.hf.settings import LocalModel
from ife.backends.tree.attention import TreeScorer
from ife.modes.concat import Concat
from ife.records import Checked, UserError
from ife.run.config import compose_job
from ife.run.job import run_job, starting_run
from ife.scoring import check, scorer
from ife.studies import analysis
from tests.command import SMALL, run_command
from tests.completion_server import serving
from tests.conftest import ROOT
from tests.scoring import ITEMS, score
from tests.test_corpus_file import PAIRS
from tests.test_processes import torchrun

FILE = {"corpus": "file"}, {"corpus.path": PAIRS}
GENERATED = {"corpus.targets_per_verb": 1, "corpus.primes_per_verb": 2}
clock = SimpleNamespace(skipped=0)


class Slow(Concat):
    """By the check's clock, a trial takes ten seconds."""

    def score(self, model, units, corpus):
        clock.skipped += 10 * sum(len(unit.targets) for unit in units)
        return super().score(model, units, corpus)


@pytest.fixture
def job(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "_LEAST_SECONDS", 0.02)

    def run(choices, settings, **options):
        usual = {"model.name": tiny(), "store.dir": tmp_path / "store", "wandb.mode": "disabled"}
        config = compose_job(choices, usual | settings)
        with starting_run(config, tmp_path / "run") as run:
            return run_job(config, run, **options)

    return run


def checked(job, choices, settings):
    with pytest.raises(Checked) as found:
        job(choices, settings | {"check": True, "wandb.mode": "offline"})
    return dict(re.findall(r"(.+?): +(.*)", str(found.value)))


def gap_in(lines):
    return float(lines["Agreement"].split()[1])


@pytest.mark.parametrize(
    ("choices", "settings"),
    [
        ({"mode": "concat"}, {"study.gradient_norms": True}),
        ({"mode": "finetune"}, {"mode.steps": 1}),
        ({"mode": "finetune"}, {"mode.steps": 1, "mode.update": "full"}),
        ({"experiment": "vector-map"}, {"study.pairs": 4}),
        ({"study": "probes"}, {"study.pairs": 4}),
    ],
)
def test_every_mode_and_study_is_checked_and_leaves_nothing(job, tmp_path, choices, settings):
    lines = checked(job, choices, GENERATED | settings)
    assert lines["Device"].startswith("cpu")
    assert (lines["Dtype"], lines["Scoring path"]) == ("float32", "tree")
    assert gap_in(lines) < 1e-3
    assert 0.1 < float(lines["Memory"].split()[0]) < 20
    assert not (tmp_path / "run").exists()
    assert not list(tmp_path.rglob("*.parquet"))


def test_the_agreement_shows_a_planted_error(job, monkeypatch):
    logps = TreeScorer._logps
    monkeypatch.setattr(TreeScorer, "_logps", lambda *given: logps(*given) + 2e-5)
    assert 1e-4 <= gap_in(checked(job, *FILE)) < 1e-3


def test_the_time_is_for_what_the_store_lacks(job, tiny, tmp_path, monkeypatch):
    now = SimpleNamespace(perf_counter=lambda: time.perf_counter() + clock.skipped)
    monkeypatch.setattr(check, "time", now)
    for done in (0, 150, len(ITEMS)):
        stored = (
            score(tiny(), tmp_path / "store", ITEMS[:done], Slow(name="concat"))[0] if done else []
        )
        clock.skipped = 0
        lines = checked(job, {}, GENERATED | {"mode._target_": "tests.test_check.Slow"})
        assert lines["Trials"] == f"1,848, of which the store has {len(stored):,}"
        assert float(lines["Speed"].split()[0]) == pytest.approx(0.1, abs=0.02)
        _, number, unit = lines["Time"].partition(",")[0].split()
        hours = float(number) / {"hours": 1, "minutes": 60, "seconds": 3600}[unit]
        assert hours == pytest.approx((1848 - len(stored)) / 360, rel=0.1, abs=0.01)


def test_a_server_is_sent_only_a_sample(job, tiny):
    with serving(tiny()) as server:
        served = {"model.name": "served", "model.base_url": server.url}
        lines = checked(job, {"model": "api"}, GENERATED | served)
        assert 0 < server.tokens < 1848 * 4
        with pytest.raises(UserError, match="token_limit"):
            job({"model": "api"}, GENERATED | served | {"check": True, "model.token_limit": 100})
    assert (lines["Device"], lines["Scoring path"]) == (f"the server at {server.url}", "api")


def test_a_sweep_in_two_processes_leaves_an_earlier_sweep_as_it_was(tiny, tmp_path):
    earlier = {
        tmp_path / "sweep" / name: "_target_: ife.earlier"
        for name in ("multirun.yaml", "dashboard.html", "0/run.json", "0/trials.csv")
    }
    for path, text in earlier.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    settings = f"model.name={tiny()}", *SMALL, "hydra.sweep.dir=sweep", "seed=0,1"
    process = run_command(tmp_path, "-m", "check=true", *settings, **torchrun(2))
    assert process.returncode == 0, process.stderr
    assert len(re.findall(r"Processes: +2\n", process.stdout)) == 2
    assert len(re.findall(r"checked +about .* for 1,848 trials", process.stdout)) == 2
    assert {p: p.read_text() for p in (tmp_path / "sweep").rglob("*") if p.is_file()} == earlier
    assert not list(tmp_path.rglob("offline-run-*"))


def test_a_sweep_loads_a_model_once_and_frees_it_for_the_next(job, tiny, monkeypatch):
    loaded, load = [], LocalModel.load

    def load_alone(*given):
        assert not any(earlier() for earlier in loaded)
        loaded.append(weakref.ref((model := load(*given)).network))
        return model

    monkeypatch.setattr(LocalModel, "load", load_alone)
    monkeypatch.setattr(analysis.Findings, "write", lambda *_: None)

    def logps(choices, settings):
        settings = FILE[1] | {"store.dir": None} | settings
        return list(job(FILE[0] | choices, settings, keeps_model=True).trials["logp"])

    try:
        rates = [{"optimizer.lr": rate, "mode.steps": 2} for rate in (1e-3, 1e-2, 1e-3)]
        first, second, again = (logps({"mode": "finetune"}, rate) for rate in rates)
        assert first == again != second
        assert len(loaded) == 1
        logps({}, {"model.name": tiny("gpt2")})
        assert len(loaded) == 2
    finally:
        scorer.forget_model()
    assert gc.isenabled()


@pytest.mark.parametrize("key", ["corpus.path", "study.norms"])
def test_a_bad_file_is_refused_before_torch_is_imported(tmp_path, key):
    (tmp_path / "bad.csv").write_text("one,two\n1,2\n")
    settings = {"corpus": "file", "corpus.path": PAIRS, "mode": "finetune", key: "bad.csv"}
    program = (
        "import atexit, runpy, sys\n"
        "atexit.register(lambda: print({'pandas', 'torch', 'wandb'} & sys.modules.keys()))\n"
        "runpy.run_module('ife.run', run_name='__main__')"
    )
    command = sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{program}"
    overrides = [f"{name}={value}" for name, value in settings.items()]
    process = subprocess.run([*command, *overrides], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 1
    assert "bad.csv" in process.stderr
    assert process.stdout.splitlines()[-1] == "{'pandas'}"
