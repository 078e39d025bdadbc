"""The benchmark for a GPU, on a CPU and with a tiny model."""

import re
import subprocess
import sys

from benchmarks import gpu
from benchmarks.settings import settings
from ife.backends.tree.attention import TreeScorer
from ife.records import Corpus
from tests.conftest import ROOT
from tests.scoring import ITEMS
from tests.settings import local_model
from tests.test_configs import build


def test_it_runs_without_hydra_wandb_or_the_peers_packages():
    program = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['hydra', 'omegaconf', 'wandb', 'minicons', 'tests']))\n"
        "from benchmarks.gpu import main; main()"
    )
    options = "--device=cpu", "--shape=tiny", "--share=0.005", "--peer-seconds=0.05"
    process = subprocess.run(
        [sys.executable, "-c", program, *options], cwd=ROOT, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    agreeing = re.findall(r"(\w+): agrees on the path 'tree'", process.stdout)
    assert agreeing == ["concat", "vector", "lora"] * 3 + ["full"]
    gaps = re.findall(r"x (?:batched transformers|the plain loop).* up to (.*)\.", process.stdout)
    assert len(gaps) == 2
    assert max(map(float, gaps)) < 0.5  # bfloat16's rounding


def test_it_catches_a_planted_error(tiny, monkeypatch):
    model, corpus = local_model(name=tiny()).load(), Corpus(("PD", "DO"), ITEMS)
    modes = {"concat": settings("mode/concat")}
    assert list(gpu.check_modes(model, modes, corpus)) == [True]
    logps = TreeScorer._logps
    monkeypatch.setattr(TreeScorer, "_logps", lambda *given: logps(*given) + 0.01)
    assert list(gpu.check_modes(model, modes, corpus)) == [False]


def test_its_settings_are_the_commands():
    assert settings("mode/finetune") == build("mode=finetune")["mode"]
    assert settings("model/hf", name="any") == local_model(name="any")
