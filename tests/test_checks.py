"""The checks at load forgive a model's own rounding, and nothing else."""

import logging

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from ife.backends.hf import kernels
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.precision import loss_scale
from ife.backends.tree.packing import PrefixTree
from ife.records import UserError
from tests.settings import local_model
from tests.slow_reference import SlowModel
from tests.test_scoring import REQUESTS, slow_sums, sums
from tests.tiny_models import llama_tokenizer

PYTHIA = "EleutherAI/pythia-160m"
DTYPES = ["float32", "bfloat16", "float16"]


def path_of(model):
    model.admit(REQUESTS)
    return model.describe()["scoring"]["path"]


def test_pythia_takes_the_tree_though_float32_rounds_it_badly():
    model = local_model(name=PYTHIA, device="cpu").load()
    assert path_of(model) == "tree"
    assert sums(model, REQUESTS[:4]) == pytest.approx(slow_sums(PYTHIA, REQUESTS[:4]), abs=5e-3)


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize("architecture", ["gpt2", "llama", "mixtral"])
def test_a_sound_16_bit_model_takes_the_tree(tiny, architecture, dtype):
    assert path_of(local_model(name=tiny(architecture), dtype=dtype).load()) == "tree"


@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_so_does_one_that_keeps_its_first_weight_in_float32(tiny, architecture):
    slow = SlowModel(tiny(architecture))
    slow.network.bfloat16().gate = torch.nn.Parameter(torch.ones(1))
    assert slow.network.dtype == torch.float32
    model = LanguageModel(slow.network, slow.tokenizer, provenance={})
    assert (path_of(model), model.describe()["model"]["dtype"]) == ("tree", "bfloat16")
    slow.network.base_model.half()
    assert loss_scale(slow.network) > 1


def test_the_kernels_are_tried_in_each_type_that_a_model_has(monkeypatch):
    monkeypatch.setattr(kernels, "_trial", lambda dtype: (dtype == torch.float32, True))
    layers = torch.nn.ModuleList([torch.nn.Linear(4, 4), torch.nn.Linear(4, 4).bfloat16()])
    kernels.CpuKernels(layers, wanted=True)
    assert ["forward" in vars(layer) for layer in layers] == [True, False]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("fault", ["sees siblings", "loses ancestors"])
def test_a_wrong_mask_is_caught(tiny, monkeypatch, dtype, fault):
    right = PrefixTree.sees

    def wrong(tree, queries, keys):
        distance = queries[..., :, None] - keys[..., None, :]
        is_near = (distance >= 0) & (distance < 8)
        mask = right(tree, queries, keys)
        return mask | is_near if fault == "sees siblings" else mask & is_near

    monkeypatch.setattr(PrefixTree, "sees", wrong)
    assert path_of(local_model(name=tiny(), dtype=dtype).load()) == "cache"


@pytest.mark.parametrize(("rows_mix", "path"), [(False, "batches"), (True, "plain")])
def test_only_a_model_whose_rows_mix_is_scored_one_sentence_at_a_time(tiny, rows_mix, path):
    model = local_model(name=tiny()).load()

    def mix(_, __, state):  # along the row, where neither a mask nor a cache reaches
        return state + 0.1 * state.cumsum(1) + rows_mix * (state - state.mean(0))

    model.network.model.norm.register_forward_hook(mix)
    assert path_of(model) == path


def random_decoder(kind, **sizes):
    tokenizer = llama_tokenizer()
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": 64, "pad_token_id": 0}
    config = AutoConfig.for_model(kind, hidden_size=32, is_decoder=True, **sizes)
    torch.manual_seed(0)
    return LanguageModel(AutoModelForCausalLM.from_config(config), tokenizer, provenance={})


def test_a_model_that_counts_its_positions_from_1_is_scored_in_batches():
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 64}
    assert path_of(random_decoder("roberta", **sizes)) == "batches"


def test_no_way_is_tried_on_a_row_beyond_the_learnt_positions(caplog):
    """On a GPU, an index out of range makes every later call fail."""
    model = random_decoder("bart", decoder_layers=1, encoder_layers=1, decoder_ffn_dim=64)
    with caplog.at_level(logging.DEBUG, "ife"):
        assert path_of(model) == "cache"
    assert "MaskedTreeScorer does not suit" in caplog.text
    assert "out of range" not in caplog.text


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_slight_leak_from_later_tokens_is_refused(tiny, dtype):
    slow = SlowModel(tiny())
    slow.network.to(getattr(torch, dtype)).model.norm.register_forward_hook(
        lambda _, __, state: state + 0.01 * state[:, -1:]
    )
    with pytest.raises(UserError, match="reads ahead"):
        LanguageModel(slow.network, slow.tokenizer, provenance={})
