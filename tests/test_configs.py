"""Every shipped config builds, for the command and for Python alike."""

import numpy as np
import pytest
from hydra import compose, initialize_config_dir

from ife.records import UserError
from ife.run import config as configs
from tests.conftest import ROOT

CONF = ROOT / "conf"
REQUIRED = {
    "model=hf": "model.name=any",
    "corpus=alternation": "corpus.alternation=alternation.yaml",
    "model=api": "model.name=any",
    "corpus=file": "corpus.path=any.csv",
}


def composed(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("config", list(overrides))


def build(*overrides):
    config = composed(*overrides)
    return {
        group: configs.build(config, group)
        for group in configs.resolved(config).keys() - {"seed", "check"}
    }


@pytest.mark.parametrize("group", ["model", "mode", "corpus", "optimizer", "study"])
def test_each_choice_builds_settings_that_no_other_has(group):
    choices = [f"{group}={path.stem}" for path in (CONF / group).glob("*.yaml")]
    built = [build(choice, REQUIRED.get(choice, "seed=0"))[group] for choice in choices]
    assert len(set(map(repr, built))) == len(choices) >= 3


@pytest.mark.parametrize(
    ("choice", "setting", "value"),
    [
        ("model=gpt2", "name", "openai-community/gpt2"),
        ("model=llama2-7b", "name", "meta-llama/Llama-2-7b-hf"),
        ("model=hf", "name", "any"),
        ("model=api", "base_url", "http://localhost:8000/v1"),
        ("corpus=pronoun", "pronoun_slot", "recipient"),
        ("corpus=nopronoun", "pronoun_slot", None),
        ("corpus=alternation", "alternation", "alternation.yaml"),
        ("optimizer=adam", "algorithm", "torch.optim.Adam"),
        ("optimizer=adamw", "algorithm", "torch.optim.AdamW"),
    ],
)
def test_a_choice_means_what_its_name_says(choice, setting, value):
    built = build(choice, REQUIRED.get(choice, "seed=0"))[choice.partition("=")[0]]
    assert getattr(built, setting) == value


@pytest.mark.parametrize("group", ["mode", "study"])
def test_modes_and_studies_carry_their_names(group):
    for path in (CONF / group).glob("*.yaml"):
        assert build(f"{group}={path.stem}")[group].name == path.stem


def test_python_composes_what_the_command_does(tmp_path):
    (tmp_path / "experiment").mkdir()
    mine = "# @package _global_\ndefaults: [override /mode: finetune]\nmode: {steps: 3}\nseed: 4\n"
    (tmp_path / "experiment" / "mine.yaml").write_text(mine)
    settings = {"optimizer.lr": np.float64(0.5), "corpus.template": "${a} ${answer}"}
    with initialize_config_dir(str(tmp_path), version_base="1.3"):  # the caller's own Hydra
        found = configs.compose_job(
            {"experiment": "mine", "corpus": "addition"}, settings, tmp_path
        )
        assert "model" not in compose()
    same = "mode=finetune", "mode.steps=3", "seed=4", "corpus=addition", "optimizer.lr=0.5"
    expected = configs.resolved(composed(*same))
    expected["corpus"]["template"] = "${a} ${answer}"
    assert configs.resolved(found) == expected

    (tmp_path / "experiment" / "mine.yaml").rename(tmp_path / "experiment" / "vector-map.yaml")
    with pytest.raises(UserError, match="built-in config's name"):
        configs.compose_job({"experiment": "vector-map"}, config_dir=tmp_path)
    with pytest.raises(UserError, match=r"sweeps optimizer\.lr"):
        configs.compose_job({"experiment": "lr-sweep"})
    assert (
        configs.compose_job({"experiment": "lr-sweep"}, {"optimizer.lr": 0.1}).mode.optimizer.lr
        == 0.1
    )


@pytest.mark.parametrize("group", ["model", "mode", "corpus", "study", "store", "wandb"])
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
