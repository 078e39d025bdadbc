"""The crossed design, and the long list of verbs."""

import re
from collections import Counter, defaultdict

import pytest
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser

from ife.corpus.generated.alternation import BUILT_IN, Alternation
from ife.records import ALONE, NEUTRAL, UserError
from ife.run.config import CONF
from tests.settings import generated_corpus
from tests.slow_reference import SlowModel
from tests.test_designs import corpus_of, words

WIDE = Alternation.named("wide")


def crossed(**changes):
    return generated_corpus(**{"alternation": "wide", "design": "crossed"} | changes).build()


def by_set(corpus):
    """Walks through the trials in the order of the table, as `extras` does."""
    trials = [i for i in corpus.items for _ in i.prime.sentences for _ in i.target.sentences]
    sets = defaultdict(dict)
    for number, item in zip(corpus.extras["set"], trials, strict=True):
        sets[number][item] = None
    return {number: list(items) for number, items in sets.items()}


def test_the_long_list_has_as_many_verbs_with_each_preposition():
    primes = {item.prime.group: item.prime for item in corpus_of("corpus=wide").items}
    assert Counter(p.words["preposition"] for p in primes.values()) == {"to": 75, "for": 75}
    assert len({verb.form for verb in WIDE.verbs.values()}) == len(WIDE.verbs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("alternation", "pronoun_slot"),
    [
        ("wide", "recipient"),
        ("wide", None),
        ("dative", "recipient"),
        ("passive", None),
        ("that", None),
    ],
)
def test_every_verb_is_in_every_set_in_the_same_words(alternation, pronoun_slot, seed):
    corpus = crossed(
        alternation=alternation,
        pronoun_slot=pronoun_slot,
        verbs=10,
        sets=14,
        targets_per_set=6,
        seed=seed,
    )
    verbs, sets = {item.prime.group for item in corpus.items}, by_set(corpus)
    assert (len(verbs), list(sets)) == (10, list(range(1, 15)))
    assert verbs.isdisjoint(item.target.group for item in corpus.items)
    for items in sets.values():
        primes, targets = {item.prime for item in items}, {item.target for item in items}
        assert {prime.group for prime in primes} == verbs
        assert (len(primes), len(targets), len(items)) == (10, 6, 60)
        assert len({str({**prime.words, "preposition": ""}) for prime in primes}) == 1
        for own in (primes, targets):
            assert len(set(Counter(each.words.get("preposition") for each in own).values())) == 1
        for item in items:
            assert not words(*item.prime.sentences) & words(*item.target.sentences)


def test_nouns_suit_every_verb_where_some_verbs_are_particular():
    nouns = Alternation.named("dative").nouns
    for item in crossed(alternation="dative").items:
        assert item.prime.words["theme"] in nouns["object"]
        assert item.target.group != "feed" or item.target.words["theme"] in nouns["food"]


@pytest.mark.parametrize("seed", range(3))
def test_each_round_of_six_sets_is_balanced(seed):
    sets = list(by_set(crossed(verbs=2, sets=18, targets_per_set=2, seed=seed)).values())
    for start in (0, 6, 12):
        items = [item for own in sets[start : start + 6] for item in own]
        for role in ("prime", "target"):
            for word, kinds in (("recipient", 6), ("determiner", 2), ("preposition", 2)):
                counts = Counter(getattr(item, role).words[word] for item in items)
                assert list(counts.values()) == [24 // kinds] * kinds
        assert {item.target.group for item in items} == set(WIDE.target_verbs)


@pytest.mark.parametrize("pronoun_slot", ["recipient", None])
def test_a_smaller_corpus_is_part_of_a_larger(pronoun_slot):
    def trials(**size):
        items = crossed(pronoun_slot=pronoun_slot, **size).items
        return {(p, t) for item in items for p in item.exposures for t in item.target.sentences}

    small = {"verbs": 6, "sets": 5, "targets_per_set": 2, "alone_sets": 2}
    for key, value in {"verbs": None, "sets": 9, "targets_per_set": 30, "alone_sets": 4}.items():
        assert trials(**small) < trials(**small | {key: value})
    assert trials(**small).isdisjoint(trials(**small, seed=1))


def test_the_first_sets_also_have_the_verb_alone():
    corpus = crossed(sets=3, alone_sets=2)
    assert corpus.prime_structures == ("PD", "DO", ALONE)
    for number, items in by_set(corpus).items():
        for item in items:
            pd, _, *alone = item.prime.sentences
            assert alone == ([re.sub(r" (to|for) \w+", "", pd)] if number <= 2 else [])
    assert not crossed(sets=1, alone_sets=0).control_primes
    assert not crossed(alternation="that", pronoun_slot=None, sets=1).control_primes


@pytest.mark.parametrize("pronoun_slot", ["recipient", None])
def test_manipulations_keep_the_words_the_same_for_every_verb(pronoun_slot):
    size = {"pronoun_slot": pronoun_slot, "verbs": 6, "sets": 6, "alone_sets": 6}
    corpus = crossed(**size, primes_in_a_row=3, fillers=2, neutral=True)
    assert corpus.control_primes == (NEUTRAL, ALONE)
    for item, plain in zip(corpus.items, crossed(**size).items, strict=True):
        rows = [exposure.split("\n") for exposure in item.exposures]
        assert [len(set(row)) for row in rows] == [5] * 4
        assert tuple(row[2] for row in rows) == item.prime.sentences
        assert tuple(rows[side][2] for side in (0, 1, 3)) == plain.exposures
        assert not words(*item.exposures) & words(*item.target.sentences)
    for items in by_set(corpus).values():
        verb_or_preposition = [f" ({WIDE.verbs[i.prime.group].form}|to|for) " for i in items]
        texts = ["|".join(item.exposures) for item in items]
        assert (
            len(set(map(re.sub, verb_or_preposition, [" _ "] * len(items), texts, strict=True)))
            == 1
        )


def test_fine_tuning_has_a_shape_of_its_own_unless_one_is_given():
    usual, trained = corpus_of("corpus=wide"), corpus_of("corpus=wide", "mode=finetune")
    assert 2 * len(trained.exposures) < len(usual.exposures)
    assert {i.prime.group for i in trained.items} == {i.prime.group for i in usual.items}
    assert max(corpus_of("corpus=wide", "mode=finetune", "corpus.sets=1").extras["set"]) == 1


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"shared": "verb"}, "Unset corpus.shared"),
        ({"verbs": 151}, "corpus.verbs is 151, but this corpus has only 150 prime verbs"),
        ({"sets": 10**9}, "limit is 5,000,000. Lower corpus.sets"),
        ({"targets_per_set": 10**9}, "limit is 5,000,000"),
    ],
)
def test_an_impossible_design_is_refused(changes, named):
    with pytest.raises(UserError, match=named):
        crossed(**changes)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("[bring, feed, buy", "[bring, buy", "No theme suits every prime verb"),
        ("[bring, feed, buy", "[brought, buy", "'brought' is in target_verbs"),
        ('alone: "{subject}', 'alone: "{someone}', "alone needs {verb}"),
    ],
)
def test_a_mistake_in_a_crossed_alternation_is_named(tmp_path, old, new, named):
    (tmp_path / "my.yaml").write_text(BUILT_IN["dative"].read_text().replace(old, new))
    with pytest.raises(UserError, match=named):
        crossed(alternation=str(tmp_path / "my.yaml"))


def test_the_scale_experiment_is_eight_models_in_context_and_one_after_lora():
    with initialize_config_dir(str(CONF), version_base="1.3"):
        sweep = compose("config", ["experiment=scale"], return_hydra_config=True).hydra.sweeper
        (choices,) = OverridesParser.create().parse_overrides([f"learner={sweep.params.learner}"])
        jobs = [
            compose("config", ["experiment=scale", f"learner={learner}"])
            for learner in choices.sweep_string_iterator()
        ]
    assert list(sweep.params) == ["learner"]
    assert {job.corpus.alternation for job in jobs} == {"wide"}
    assert len({job.model.name for job in jobs if "update" not in job.mode}) == 8 == len(jobs) - 1
    assert (jobs[-1].model.name, jobs[-1].mode["update"]) == ("openai-community/gpt2", "lora")
    assert jobs[-1].corpus.sets < jobs[0].corpus.sets


@pytest.mark.parametrize("mode", ["concat", "vector", {"name": "finetune", "steps": 1}], ids=str)
def test_a_job_in_any_mode_has_sets_and_the_verb_alone(experiment, tiny, mode):
    size = {"verbs": 8, "sets": 3, "targets_per_set": 2, "alone_sets": 2}
    result = experiment({"name": "wide", "neutral": True, **size}, mode)
    trials = result.trials
    assert trials["set"].value_counts().to_dict() == {1: 128, 2: 128, 3: 96}
    assert set(trials.groupby("set")[["prime_subject", "prime_theme"]].nunique().stack()) == {1}
    assert set(trials["prime_preposition"]) == {"to", "for"}
    assert {"controlled", "alone", "net"} <= set(result.fits["statistic"])
    slow = SlowModel(tiny())
    for row in trials[trials["prime_structure"] == ALONE][::16].itertuples():
        assert row.prime_logp == pytest.approx(slow.logp(row.prime), abs=1e-3)
        if mode == "concat":
            assert row.logp == pytest.approx(slow.logp(row.target, row.prime), abs=1e-3)
