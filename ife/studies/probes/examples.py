"""Chooses the sentences that the probes learn from and are tested on, and the tokens to read."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from ife.backends.hf.encoding import Encoded
from ife.records import VERB, Corpus, Item, Region, UserError

POSITIONS = ("period", "verb", "np1_mid", "np1_end", "np1_after")

_TEST_SHARE = 0.25
# Of 2 to 9 tokens, in most tokenizers.
_LEAD_INS = (
    "Yes.",
    "Time passed.",
    "It was late.",
    "The day was cold.",
    "The rain had finally stopped.",
    "Nobody had slept much that night.",
    "The old clock struck nine at last.",
    "It had been a long and quiet week.",
)


class Split(NamedTuple):
    training: list[Item]
    test: list[Item]


def split_items(corpus: Corpus, count: int, seed: int) -> Split:
    """By target verb, so that twins stay together, and if possible by prime verb too."""
    for target, regions in corpus.target_regions.items():
        if _first_phrase(regions) is None:
            raise UserError(
                f"Cannot find a verb and a noun phrase after it in {target!r}. Probe a generated "
                "alternation, or a file of datives or passives."
            )
    rng = Random(f"{seed}/probes")
    verbs = sorted({item.target.group for item in corpus.items})
    if len(verbs) < 2:
        raise UserError("Probes are tested on target verbs that they have not met. Add a second.")
    tested = set(rng.sample(verbs, max(1, round(_TEST_SHARE * len(verbs)))))

    def side(is_test: bool) -> list[Item]:
        own = [item for item in corpus.items if (item.target.group in tested) == is_test]
        own = [item for item in own if (item.prime.group in tested) == is_test] or own
        share = _TEST_SHARE if is_test else 1 - _TEST_SHARE
        return rng.sample(own, min(len(own), max(1, round(share * count))))

    return Split(side(False), side(True))


def lead_ins(count: int, seed: int) -> list[str]:
    """One structure has a word more, so without these a token's mere place would give it away."""
    return Random(f"{seed}/lead-ins").choices(_LEAD_INS, k=count)


def places_in(encoded: Encoded, regions: Sequence[Region]) -> list[int]:
    """The tokens at `POSITIONS`, in a target that follows a prime."""
    verb = encoded.tokens_in(regions, [region.name for region in regions].index(VERB))
    phrase = encoded.tokens_in(regions, _first_phrase(regions) or 0)
    after = min(phrase.stop, len(encoded.tokens) - 1)
    return [encoded.first_scored - 1, verb[-1], phrase[(len(phrase) - 1) // 2], phrase[-1], after]


def _first_phrase(regions: Sequence[Region]) -> int | None:
    verb = next((n for n, region in enumerate(regions) if region.name == VERB), len(regions))
    return next((n for n, region in enumerate(regions) if n > verb and region.is_noun_phrase), None)
