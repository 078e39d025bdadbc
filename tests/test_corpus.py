import re
from collections import Counter, defaultdict

import pytest
from pydantic import ValidationError

from ife.corpus.generated.alternation import Alternation
from ife.records import UserError
from tests.settings import generated_corpus

DATIVE = Alternation.named("dative")
PRONOUNS = {"me", "you", "us", "him", "them", "her", "it"}
TO_VERBS = set("bring feed give promise sell send show supply take throw".split())  # noqa: SIM905


def words(twins):
    found = re.findall(r"\w+", twins.sentences[0].lower())
    return {"a" if word == "an" else word for word in found}


def by_verb(twins):
    groups = defaultdict(list)
    for pair in twins:
        groups[pair.group].append(pair)
    return groups


@pytest.fixture(scope="module")
def default():
    return generated_corpus().build()


def test_the_default_corpus_has_the_papers_design(default):
    assert 4 * len(default.items) == 92_400
    assert default.structures == ("PD", "DO")
    targets = by_verb({item.target for item in default.items})
    assert len(targets) == 22
    for own in targets.values():
        assert len(own) == 50
        assert sum("the" in words(target) for target in own) == 25


def test_all_pronouns_are_equally_frequent_within_one(default):
    for own in by_verb({item.target for item in default.items}).values():
        assert sorted(Counter(t.words["recipient"] for t in own).values()) == [7] * 6 + [8]
    for own in by_verb({item.prime for item in default.items}).values():
        assert sorted(Counter(t.words["recipient"] for t in own).values()) == [1] * 4 + [2] * 3


@pytest.mark.parametrize("pronoun_slot", ["recipient", None])
@pytest.mark.parametrize(
    ("seed", "targets", "pool"),
    [(0, 50, 10), (1, 14, None), (2, 6, 2), (3, 1, 10), (4, 5, 8), (5, 2, 100), (6, 3, None)],
)
def test_design_invariants(pronoun_slot, seed, targets, pool):
    items = (
        generated_corpus(
            pronoun_slot=pronoun_slot, targets_per_verb=targets, primes_per_verb=pool, seed=seed
        )
        .build()
        .items
    )
    assert len({(item.target, item.prime.group) for item in items}) == 22 * targets * 21
    assert len(items) == 22 * targets * 21
    for item in items:
        assert words(item.prime) & words(item.target) <= {"to", "for"}

    for own in by_verb(item.prime for item in items).values():
        uses = Counter(own)
        if pool:
            assert len(uses) == min(pool, 21 * targets)
            assert max(uses.values()) - min(uses.values()) <= 1
            assert 2 * sum("the" in words(prime) for prime in uses) == len(uses)
        else:
            assert len(uses) > 0.7 * len(own)

    mixes = {
        tuple(sorted(word for target in own for word in words(target) & PRONOUNS))
        for own in by_verb({item.target for item in items}).values()
    }
    assert [len(mix) for mix in mixes] == [targets if pronoun_slot else 0]


@pytest.mark.parametrize("pronoun_slot", ["recipient", None])
def test_sentences_are_well_formed_twins(pronoun_slot):
    corpus = generated_corpus(pronoun_slot=pronoun_slot, primes_per_verb=4).build()
    phrase = r"(?:an [aeiou]\w+|a [^aeiou]\w+|the \w+)"
    recipient = "|".join(PRONOUNS) if pronoun_slot else phrase
    for twins in {t for item in corpus.items for t in (item.prime, item.target)}:
        pd, do = twins.sentences
        parts = re.fullmatch(rf"({phrase} \w+) ({phrase}) (to|for) ({recipient})\.", pd.lower())
        assert do == f"{parts[1]} {parts[4]} {parts[2]}.".capitalize()
        assert pd == pd.capitalize()
        assert (parts[3] == "to") == (twins.group in TO_VERBS)
        assert twins.words["subject"] != twins.words["recipient"]
        if twins.group == "feed":
            assert twins.words["theme"] in DATIVE.nouns["food"]
        if twins.group in {"draw", "make", "design", "take", "catch"}:
            assert twins.words["theme"] in DATIVE.nouns["object"]


def test_the_lexicon_is_as_large_as_the_originals():
    original = {"person": 65, "group": 7, "object": 36, "food": 7, "drink": 4}
    assert all(len(DATIVE.nouns[name]) >= count for name, count in original.items())
    nouns = [noun for own in DATIVE.nouns.values() for noun in own]
    assert len(set(nouns)) == len(nouns)


def test_the_seed_alone_decides_and_the_pool_leaves_the_targets_alone(default):
    assert generated_corpus().build() == default
    assert generated_corpus(seed=1).build() != default
    fresh = generated_corpus(primes_per_verb=None).build()
    assert [item.target for item in fresh.items] == [item.target for item in default.items]


def test_impossible_sizes_are_refused():
    with pytest.raises(ValidationError, match="even number"):
        generated_corpus(primes_per_verb=3)
    with pytest.raises(UserError, match="limit is 5,000,000"):
        generated_corpus(targets_per_verb=10**9).build()
    with pytest.raises(UserError, match="too few different sentences for 'feed'"):
        generated_corpus(targets_per_verb=1000).build()
