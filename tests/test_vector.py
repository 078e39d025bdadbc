from dataclasses import replace

import numpy as np
import pytest
import torch

from ife.records import Corpus, UserError
from ife.scoring.scorer import primed
from tests.conftest import GPT2, small
from tests.scoring import ITEMS, score
from tests.settings import file_corpus, local_model, vector_mode
from tests.slow_reference import SlowModel
from tests.test_corpus_file import PAIRS

SOME = ITEMS[::80]


def slow_vectors(slow, primes, layer):
    states = {prime: slow.states(prime, layer)[-1] for prime in primes}
    mean = torch.stack(list(states.values())).mean(dim=0)
    return {prime: state - mean for prime, state in states.items()}


def places_of(slow, row, position):
    if position == "all":
        return slice(1, None)
    if isinstance(position, int):
        return position + 1
    end = row.target.index(f" {row.target_theme}") + 1 + len(row.target_theme)
    end = end if position == "theme" else len(" ".join(row.target.split()[:3]))
    return 1 + slow.tokenizer(row.target, add_special_tokens=False).char_to_token(end - 1)


@pytest.mark.parametrize(
    ("architecture", "scorer", "position"),
    [
        *(("llama", "tree", position) for position in ("verb", "theme", 0, 3, "all")),
        ("gpt2", "plain", "verb"),
        ("mistral", "tree", "theme"),
        (GPT2, "tree", "verb"),
    ],
)
def test_it_equals_a_plain_hook_on_one_sentence_at_a_time(tiny, architecture, scorer, position):
    name, layer = (GPT2, 8) if architecture == GPT2 else (tiny(architecture), 1)
    mode = vector_mode(layer=layer, position=position, scale=1.5)
    trials, slow = (
        score(local_model(name=name, scorer=scorer), None, SOME, mode)[0],
        SlowModel(name),
    )
    vectors = slow_vectors(slow, set(trials["prime"]), layer)
    for row in trials.itertuples():
        expected = slow.logp_with_vector(
            row.target, 1.5 * vectors[row.prime], layer, places_of(slow, row, position)
        )
        assert row.logp == pytest.approx(expected, abs=1e-3)
    assert trials["prime_logp"][0] == pytest.approx(slow.logp(trials["prime"][0]), abs=1e-3)
    assert (trials["logp"] - trials["logp_unprimed"]).abs().max() > 0.01


def test_a_scale_of_0_gives_the_unprimed_scores(tiny):
    trials, _ = score(tiny(), None, SOME, vector_mode(scale=0.0))
    assert trials["logp"].to_numpy() == pytest.approx(trials["logp_unprimed"], abs=1e-4)


@pytest.mark.usefixtures("blank_figures")
def test_a_run_records_the_layer_that_it_took(experiment):
    assert experiment(small(), "vector").record["mode"]["layer"] == 1


def test_the_mean_over_primes_is_part_of_the_key(tiny, tmp_path):
    score(tiny(), tmp_path, SOME, vector_mode())
    assert score(tiny(), tmp_path, SOME[::-1], vector_mode())[1].scored_trials == 0
    other = replace(SOME[0], prime=ITEMS[-1].prime)
    assert score(tiny(), tmp_path, [*SOME, other], vector_mode())[1].reused_trials == 0
    for change in ({"layer": 0}, {"position": 1}, {"scale": 2.0}, {"random": True}):
        assert score(tiny(), tmp_path, SOME, vector_mode(**change))[1].reused_trials == 0


@pytest.mark.parametrize("ending", ["normally", "with an error"])
def test_hooks_are_gone_afterwards(tiny, ending):
    model = local_model(name=tiny()).load()
    batches = vector_mode().score(model, primed(None, SOME).units, Corpus(("PD", "DO"), SOME))
    next(batches)
    assert [m for m in model.network.modules() if m._forward_hooks]
    if ending == "normally":
        list(batches)
    else:
        with pytest.raises(ZeroDivisionError):
            batches.throw(ZeroDivisionError)
    assert not [m for m in model.network.modules() if m._forward_hooks or m._forward_pre_hooks]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"position": "preposition"}, "has no region 'preposition'"),
        ({"position": 40}, r"Item \d+: .* none at position 40"),
        ({"layer": 3}, "no layer 3. Choose from 0 to 2"),
    ],
)
def test_a_place_that_is_not_there_is_named(tiny, settings, named):
    with pytest.raises(UserError, match=named):
        score(tiny(), None, SOME, vector_mode(**settings))


def test_a_cell_of_the_map_is_the_modes_priming_effect(experiment, monkeypatch):
    study = {"name": "vector-map", "positions": [1, "verb"], "pairs": 10**4}
    table = experiment(small(), "vector", study=study).table("vector_map")
    table = table.set_index(["layer", "position", "control"])["effect"]
    assert len(table) == 2 * 2 * 2
    for random in (False, True):
        run = experiment(small(), {"name": "vector", "layer": 1, "random": random})
        assert table[1, "verb", random] == pytest.approx(
            run.record["priming_effect"]["mean"], abs=1e-5
        )
    assert not np.isclose(table[1, "verb", False], table[1, "verb", True], atol=1e-4)


def test_the_maps_positive_control_is_the_difference_of_the_structures_mean_states(
    experiment, tiny
):
    corpus = {"name": "file", "path": PAIRS}
    study = {"name": "vector-map", "layers": [1], "positions": [2]}
    table, slow = experiment(corpus, "vector", study=study).table("vector_map"), SlowModel(tiny())
    items = file_corpus(path=PAIRS).build().items
    primes = [{item.prime.sentences[side] for item in items} for side in (0, 1)]
    pd_mean, do_mean = (sum(slow.states(p, 1)[-1] for p in own) / len(own) for own in primes)

    def share(item, vector):
        pd, do = (slow.logp_with_vector(text, vector, 1, 3) for text in item.target.sentences)
        return 1 / (1 + np.exp(do - pd))

    half = (pd_mean - do_mean) / 2
    expected = np.mean([share(item, half) - share(item, -half) for item in items])
    assert table["positive_effect"].tolist() == pytest.approx([expected] * 2, abs=1e-5)
    assert abs(expected) > 1e-4
