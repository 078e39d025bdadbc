"""Scores against the authors' values, a slow reference, and each other."""

from functools import partial
from random import Random

import numpy as np
import pandas as pd
import pytest
import torch
from transformers.models.mamba import modeling_mamba as mamba

from ife.backends.hf import state_space
from ife.backends.hf.encoding import Encoded
from ife.backends.tree.attention import TreeScorer
from ife.backends.tree.check import FASTEST_FIRST
from ife.backends.tree.plain import PlainScorer
from ife.backends.tree.scorer import score_now
from ife.records import Corpus, Request
from ife.store.store import Store
from tests.conftest import GPT2, SMOLLM2
from tests.scoring import score_corpus
from tests.settings import concat_mode, file_corpus, generated_corpus, local_model
from tests.slow_reference import SlowModel
from tests.tiny_models import CONTEXT_LENGTH

ITEMS = generated_corpus(targets_per_verb=2, primes_per_verb=2).build().items[::150]
REQUESTS = [
    Request(target, prime)
    for item in ITEMS
    for prime in ("", item.prime.sentences[0])
    for target in item.target.sentences
]
ON_THE_TREE = ("llama", "gpt_neox", "opt", "qwen3", "gemma2", "granite", "cohere", "mixtral")
ON_THE_TREE += ("mistral", "gpt_oss", "bloom", "mpt", "falcon", "gpt_neo")
RECURRENT = ("lfm2", "mamba", "jamba")
DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.mps.is_available()


def sums(model, requests):
    with model.fixed_weights():
        return [scores.total for scores in model.score(requests)]


def slow_sums(name, requests):
    slow = SlowModel(name)
    return [slow.logp(request.text, request.context) for request in requests]


def concat_trials(corpus, settings):
    return score_corpus(corpus, settings, concat_mode(), Store(dir=None))


def test_gpt2_gives_the_authors_values(reference):
    path = reference / "trials_gpt2.csv"
    expected = pd.read_csv(path)
    trials, _ = concat_trials(file_corpus(path=path).build(), local_model(name=GPT2, device="cpu"))
    assert len(trials) == 80
    for row in trials.itertuples():
        column = f"logp_{row.target_structure}_after_{row.prime_structure}".lower()
        assert row.logp == pytest.approx(expected[column][row.item - 1], abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [GPT2, SMOLLM2])
def test_every_score_of_a_trial_equals_the_slow_reference(name, device):
    model, slow = local_model(name=name, device=device, dtype="float32"), SlowModel(name)
    trials, made_by = concat_trials(Corpus(("PD", "DO"), ITEMS[:3]), model)
    assert made_by["scoring"]["path"] == "tree"
    assert len(made_by["model"]["revision"]) == 40
    for row in trials.itertuples():
        assert row.logp == pytest.approx(slow.logp(row.target, row.prime), abs=1e-3)
        assert row.logp_unprimed == pytest.approx(slow.logp(row.target), abs=1e-3)
        assert row.prime_logp == pytest.approx(slow.logp(row.prime), abs=1e-3)


@pytest.mark.parametrize("batch_nodes", [1, 40, 512])
def test_on_gpt2_the_tree_equals_the_plain_scorer_on_awkward_sets(gpt2, batch_nodes):
    rng = Random(batch_nodes)
    words = ["The", "dog", "gave", "it", "a", "bone.", "naïve", "猫"]
    texts = [" ".join(rng.choices(words, k=rng.randint(1, 7))) for _ in range(8)]
    texts += [texts[0], texts[1] + " again", "A"]
    requests = [Request(text, rng.choice(["", *texts[:2]])) for text in texts * 2]
    rng.shuffle(requests)
    sequences = gpt2.encoder.encode(requests)
    tree = score_now(TreeScorer(gpt2.network, batch_nodes), sequences)
    plain = score_now(PlainScorer(gpt2.network, gpt2.network.device), sequences)
    assert [logps.sum() for logps in tree] == pytest.approx([p.sum() for p in plain], abs=1e-3)


def random_sequences(rng):
    """Few kinds of token make for many shared prefixes."""
    longest = rng.choice([3, 12, 40, CONTEXT_LENGTH])
    rows = [rng.choices([1, 5, 6], k=rng.randint(2, longest)) for _ in range(rng.randint(1, 15))]
    rows += [row[: rng.randint(2, len(row))] for row in rows[:5]] + rows[:3]
    rng.shuffle(rows)
    return [Encoded(row, rng.randint(1, len(row) - 1)) for row in rows]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("architecture", "way"),
    [
        ("gpt2", 0),
        ("mistral", 0),
        ("gpt_oss", 0),
        ("mpt", 1),
        ("gpt_neo", 1),
        ("lfm2", 2),
        ("lfm2", 3),
    ],
)
def test_each_way_equals_the_plain_scorer_token_by_token(tiny, architecture, way, device):
    network = local_model(name=tiny(architecture), device=device).load().network
    for seed in range(8):
        rng = Random(seed)
        sequences = random_sequences(rng)
        fast = score_now(FASTEST_FIRST[way](network, [5, 17, 64, 4096][seed % 4]), sequences)
        plain = score_now(PlainScorer(network, network.device), sequences)
        for found, expected in zip(fast, plain, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4, err_msg=f"seed {seed}")


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_a_launch_never_waits_for_the_device(tiny, architecture):
    """The meta device holds no values, so it refuses whatever would make a GPU wait."""
    network = local_model(name=tiny(architecture), cpu_kernels=False).load().network.to("meta")
    collect = TreeScorer(network, 64).prepare(random_sequences(Random(0)))()
    with pytest.raises(NotImplementedError, match="meta tensor"):
        collect()


@pytest.mark.parametrize(("architecture", "most"), [("llama", 1.1), ("bloom", 1.7), ("lfm2", 1.5)])
def test_a_context_longer_than_a_pass_is_not_read_again_for_each_target(tiny, architecture, most):
    model, sizes = local_model(name=tiny(architecture), batch_nodes=64).load(), []
    context = " ".join(item.prime.sentences[0] for item in ITEMS[:4] * 2)
    requests = [Request(s, context) for item in ITEMS for s in item.target.sentences]
    model.admit(requests)
    embeddings = model.network.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, inputs, __: sizes.append(inputs[0].numel())):
        found = sums(model, requests)
    sequences = model.encoder.encode(requests)
    prefixes = {tuple(s.tokens[:end]) for s in sequences for end in range(1, len(s.tokens))}
    assert sequences[0].first_scored > 64
    assert len(prefixes) <= sum(sizes) <= most * len(prefixes)
    assert found[:4] == pytest.approx(slow_sums(tiny(architecture), requests[:4]), abs=1e-3)


@pytest.mark.parametrize(
    ("architecture", "path"),
    [(a, "tree") for a in ON_THE_TREE] + [(a, "cache") for a in RECURRENT] + [("rwkv", "batches")],
)
def test_an_architecture_scores_right_in_the_fastest_way(tiny, architecture, path):
    model = local_model(name=tiny(architecture)).load()
    sums(model, [Request("A")])  # text this short would pass on any architecture's tree
    assert sums(model, REQUESTS) == pytest.approx(slow_sums(tiny(architecture), REQUESTS), abs=1e-3)
    assert model.describe()["scoring"]["path"] == path


def test_mambas_step_in_place_equals_its_own_and_is_taken_out_again(tiny, monkeypatch):
    network, usual = SlowModel(tiny("mamba")).network, mamba.mamba_selective_state_update
    monkeypatch.setattr(state_space, "_NUMBERS_IN_CACHE", 2 * 6 * 4)  # two rows at a time
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(0))
    state = draw(5, 6, 4)
    given = draw(5, 6), draw(5, 6), -draw(6, 4).exp(), draw(5, 4), draw(5, 4), draw(6)
    options = {"z": draw(5, 6), "dt_bias": draw(6), "dt_softplus": True}
    expected = usual(expected_state := state.clone(), *given, **options)
    with state_space.steps_in_place(network):
        step = mamba.mamba_selective_state_update
    assert step is not usual is mamba.mamba_selective_state_update
    torch.testing.assert_close((step(state, *given, **options), state), (expected, expected_state))


def test_a_fault_that_shows_only_far_along_a_row_is_caught(tiny):
    model = local_model(name=tiny()).load()

    def depend_on_place_in_row(_, inputs, output):
        return output * (1 + (torch.arange(output.shape[1]) > 200)[:, None])

    model.network.get_input_embeddings().register_forward_hook(depend_on_place_in_row)
    model.score(REQUESTS[:1])
    assert model.describe()["scoring"]["path"] == "cache"


@pytest.mark.skipif(
    not torch.ops.mkldnn._is_mkldnn_bf16_supported(), reason="this CPU takes minutes for bfloat16"
)
def test_bfloat16_stays_close_on_gpt2(gpt2):
    model = local_model(name=GPT2, dtype="bfloat16", device="cpu").load()
    errors = np.subtract(sums(model, REQUESTS), sums(gpt2, REQUESTS))
    assert model.describe()["scoring"]["path"] == "tree"
    assert 0 < np.abs(errors).mean() < 0.15  # 0.4 with the head left as it is


def test_centring_the_head_respects_a_soft_cap(tiny):
    model = local_model(name=tiny("gemma2"), dtype="float16", device="cpu").load()
    assert sums(model, REQUESTS) == pytest.approx(slow_sums(tiny("gemma2"), REQUESTS), abs=0.03)


@pytest.mark.parametrize(("architecture", "path"), [("lfm2", "cache"), ("bloom", "tree")])
def test_16_bit_rounding_changes_no_choice(tiny, architecture, path):
    model = local_model(name=tiny(architecture), dtype="bfloat16", device="cpu").load()
    model.score(REQUESTS[:1])
    assert model.describe()["scoring"]["path"] == path


@pytest.mark.parametrize("fault", ["missing", "wrong", "slower", "switched off"])
def test_cpu_kernels_give_way_to_torchs_own(tiny, monkeypatch, fault):
    def operator(inputs, weight, bias):
        if fault == "missing":
            raise AttributeError("no such operator")
        return inputs.new_zeros(*inputs.shape[:-1], weight.shape[0])

    monkeypatch.setattr("ife.backends.hf.kernels._is_faster", lambda *_: fault != "slower")
    if fault in ("missing", "wrong"):
        monkeypatch.setattr("ife.backends.hf.kernels._linear", operator)
    model = local_model(name=tiny(), device="cpu", cpu_kernels=fault != "switched off").load()
    assert model.describe()["scoring"]["kernels"] == "torch"
    assert sums(model, REQUESTS) == pytest.approx(slow_sums(tiny(), REQUESTS), abs=1e-3)
