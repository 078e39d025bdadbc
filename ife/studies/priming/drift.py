"""How far training on one prime moves the model's loss on text that has nothing to do with it."""

import numpy as np
import pyarrow.compute as pc

from ife.records import Corpus, Unit
from ife.scoring.scores import Scores

# Written by a language model: varied topics, no datives, and none of the penalty's filler.
NEUTRAL_TEXT = (
    "The tide turns about six hours after high water.",
    "Most of the town's bridges were rebuilt in stone.",
    "If the dough feels sticky, knead it a little longer.",
    "Prices rose slightly in March, then fell again.",
    "Why does the moon look larger near the horizon?",
    "Nobody in the room could remember the last verse.",
    "Copper conducts heat far better than steel does.",
    "We waited under the trees until the rain stopped.",
    "The second edition corrects several minor errors.",
    "Press the red button twice to restart the printer.",
    "Her train was late, so the meeting began at noon.",
    "In winter, these birds gather along the coast.",
)
_SAMPLED_PAIRS = 4


def drift_units(corpus: Corpus) -> list[Unit]:
    """Both structures of a few primes, evenly spaced, so the same at every learning rate."""
    pairs = sorted({item.exposures[:2] for item in corpus.items})
    places = ((np.arange(_SAMPLED_PAIRS) + 0.5) * len(pairs) / _SAMPLED_PAIRS).astype(int)
    primes = dict.fromkeys(prime for place in places for prime in pairs[place])
    return [Unit(prime, NEUTRAL_TEXT) for prime in primes]


def measure_drift(units: list[Unit], scores: Scores) -> dict[str, float]:
    """The rise in mean token loss, in nats."""
    text = list(NEUTRAL_TEXT)
    tokens = len(pc.list_flatten(scores.rows["logps"].take(scores.find("", text))))
    before = scores.logps("", text).sum()
    rises = [(before - scores.logps(unit.prime, text).sum()) / tokens for unit in units]
    return {"mean": float(np.mean(rises)), "largest": float(max(rises)), "primes": len(rises)}
