"""Every shipped config builds, and says what the Python defaults say."""

import pytest
from hydra import compose, initialize_config_dir

from ife.run.settings import build_groups
from tests.conftest import ROOT

CONF = ROOT / "conf"
REQUIRED = {
    "model=hf": "model.name=any",
    "corpus=alternation": "corpus.alternation=alternation.yaml",
    "model=api": "model.name=any",
    "corpus=file": "corpus.path=any.csv",
}
CHOICES = [
    f"{group}={path.stem}"
    for group in ("model", "mode", "corpus", "optimizer", "study")
    for path in sorted((CONF / group).glob("*.yaml"))
]


def build(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return build_groups(compose("config", list(overrides)))


@pytest.mark.parametrize("choice", CHOICES)
def test_each_choice_builds_its_own_settings(choice):
    group, name = choice.split("=")
    built = build("mode=finetune", choice, REQUIRED.get(choice, "seed=0"))[group]
    spelt = repr(built).lower().replace("-", "").replace("pronoun_slot=none", "nopronoun")
    assert name == "hf" or name.replace("-", "") in spelt


@pytest.mark.parametrize("group", ["model", "mode", "corpus", "study", "wandb"])
def test_a_default_stands_in_its_config_alone(group):
    fields = type(build("mode=finetune")[group]).model_fields
    assert [name for name, field in fields.items() if not field.is_required()] == []


def test_the_rate_suits_the_update_unless_it_is_given():
    assert build("mode=finetune", "mode.update=full")["mode"].lr == 1e-5
    assert build("mode=finetune")["mode"].lr == 3.5e-4
    assert build("mode=finetune", "optimizer.lr=0")["mode"].lr == 0


def test_one_seed_reaches_the_corpus_and_the_mode():
    groups = build("mode=finetune", "seed=7")
    assert groups["corpus"].seed == groups["mode"].seed == 7
