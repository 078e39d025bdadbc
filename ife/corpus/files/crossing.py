"""Crosses a list of sentence pairs into the paper's design, or a balanced part of it."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from random import Random

from ife.records import Twins, UserError

log = logging.getLogger(__name__)

_FEWEST_PRIME_VERBS = 8  # that a target meets: its own effect is estimated from them
_PRIMES_CONSIDERED = 8


def cross(pairs: Sequence[Twins], max_items: int, seed: int) -> list[tuple[int, int]]:
    """Indices of a prime and a target. A target meets one prime of each of several other verbs."""
    by_verb: dict[str, list[int]] = defaultdict(list)
    first_places = {twins: index for index, twins in reversed(list(enumerate(pairs)))}
    for twins in sorted(first_places, key=lambda twins: (twins.group, twins.sentences)):
        by_verb[twins.group].append(first_places[twins])
    if len(by_verb) < 2:
        raise UserError("A prime never has its target's verb. List pairs for two verbs or more.")
    rng = Random(f"{seed}/crossing")
    pools = [rng.sample(pool, len(pool)) for pool in by_verb.values()]
    rng.shuffle(pools)

    others = len(pools) - 1
    verbs_met = min(others, max(_FEWEST_PRIME_VERBS, max_items // len(first_places)))
    ranks = max(map(len, pools))
    while ranks > 1 and verbs_met * sum(min(ranks, len(pool)) for pool in pools) > max_items:
        ranks -= 1
    if (fewest := verbs_met * len(pools)) > max_items:
        raise UserError(f"{len(pools)} verbs need {fewest:,} items. Raise corpus.max_items.")

    words = {
        i: set(re.findall(r"\w+", " ".join(pairs[i].sentences).lower()))
        for i in first_places.values()
    }
    decks: list[list[int]] = [[] for _ in pools]
    items = []
    for rank in range(ranks):
        # The same steps from every verb, so that each verb primes equally often.
        steps = rng.sample(range(1, others + 1), verbs_met)
        for verb, pool in enumerate(pools):
            for step in steps if rank < len(pool) else ():
                target, source = pool[rank], (verb + step) % len(pools)
                deck = decks[source] = decks[source] or rng.sample(
                    pools[source], len(pools[source])
                )
                prime = min(deck[-_PRIMES_CONSIDERED:], key=lambda i: len(words[i] & words[target]))
                deck.remove(prime)
                items.append((prime, target))
    log.info(
        "Crossed %s pairs into %s items: up to %d targets a verb, each after %d of the %d other "
        "verbs.",
        *(f"{len(first_places):,}", f"{len(items):,}", ranks, verbs_met, others),
    )
    return items
