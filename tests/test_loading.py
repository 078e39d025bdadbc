"""Models that would give wrong numbers, or no numbers, are refused in one line."""

import json
import shutil

import pytest
from transformers import AutoConfig

from ife.records import UserError
from tests.settings import local_model
from tests.slow_reference import SlowModel
from tests.tiny_models import llama_tokenizer


def refusal(folder, **settings):
    with pytest.raises(UserError) as caught:
        local_model(name=str(folder), **settings).load()
    (line,) = str(caught.value).splitlines()
    return line


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_model_that_reads_ahead(tiny, dtype):
    assert "reads ahead" in refusal(tiny("gemma3_text"), dtype=dtype)


@pytest.mark.parametrize(
    ("kind", "named"),
    [
        ("bert", "is a masked language model (bert)"),
        ("distilbert", "is a masked language model (distilbert)"),
        ("t5", "is an encoder-decoder (t5)"),
        ("bart", "is an encoder-decoder (bart)"),
        ("vit", "cannot predict text"),
    ],
)
def test_another_kind_of_model_is_named_from_its_config_alone(tmp_path, kind, named):
    AutoConfig.for_model(kind).save_pretrained(tmp_path)
    assert named in refusal(tmp_path)


def test_a_checkpoint_without_its_head(tiny, tmp_path):
    SlowModel(tiny()).network.model.save_pretrained(tmp_path)
    llama_tokenizer().save_pretrained(tmp_path)
    assert "no weights for lm_head" in refusal(tmp_path)


@pytest.mark.parametrize("architecture", ["gpt2", "gemma2", "qwen3", "llama"])
def test_a_checkpoint_without_its_tokenizer(tiny, tmp_path, architecture):
    ignore = shutil.ignore_patterns("tokenizer*")
    folder = shutil.copytree(tiny(architecture), tmp_path / "model", ignore=ignore)
    assert "tokenizer" in refusal(folder)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"intermediate_size": 65}, "that match its config"),
        ({"intermediate_size": 10**11}, "GB for its weights"),
    ],
)
def test_a_config_that_cannot_work(tiny, tmp_path, change, named):
    config = shutil.copytree(tiny(), tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert named in refusal(config.parent)


def test_damaged_weights(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    assert "Cannot load" in refusal(folder)


def test_a_device_that_is_not_there(tiny):
    assert "model.device=cuda:99 is not available" in refusal(tiny(), device="cuda:99")


def test_the_parameter_count_does_not_depend_on_the_type(tiny):
    model = local_model(name=tiny("gpt2"), dtype="bfloat16").load()
    expected = SlowModel(tiny("gpt2")).network.num_parameters()
    assert model.describe()["model"]["parameters"] == expected
