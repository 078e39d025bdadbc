import os
from functools import cache
from pathlib import Path

import pytest
import torch

import ife
from ife.backends.hf import kernels
from ife.report.findings import Findings
from tests.blank_figures import blank
from tests.settings import local_model
from tests.tiny_models import save_tiny_model

GPT2 = "openai-community/gpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
ROOT = Path(__file__).parents[1]

# Two tests run at once, and threads that wait for a busy core are slower than none.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
# Hundreds of models are loaded here, and each would time both kernels. Commands still do.
kernels._is_faster = lambda *_: True


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr(Findings, "figure", blank)


@pytest.fixture(scope="session")
def reference():
    """The authors' results, which are not part of this repository."""
    folder = Path(os.environ.get("IFE_REFERENCE", ROOT.parent / "shared" / "reference"))
    if not folder.is_dir():
        pytest.skip("the authors' results are not at hand")
    return folder


@pytest.fixture(scope="session")
def gpt2():
    return local_model(name=GPT2, device="cpu").load()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a small random model of an architecture."""
    root = tmp_path_factory.mktemp("models")

    def folder(architecture="llama"):
        if not (root / architecture).exists():
            save_tiny_model(architecture, root / architecture)
        return str(root / architecture)

    return folder


@pytest.fixture(scope="session")
def experiment(tiny):
    """Runs a job through the Python API, on a small model unless another is named."""
    load = cache(ife.load_model)

    def run(corpus, *choices, model=None, **settings):
        return ife.run_experiment(load(model or tiny()), corpus, *choices, store=None, **settings)

    return run


def small(name="pronoun", **settings):
    return {"name": name, "targets_per_verb": 1, "primes_per_verb": 2} | settings
