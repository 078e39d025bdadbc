"""What comes with a prime: earlier primes, later fillers, and control primes in its place."""

from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from random import Random

from ife.corpus.generated.alternation import Alternation
from ife.corpus.generated.sampler import SentenceSampler
from ife.records import Item, Twins


@dataclass
class Surroundings:
    """They take the prime's determiner, and so share no noun with its targets.

    A prime has the same ones for all its targets, so fine-tuning still trains once for each prime.
    """

    alternation: Alternation
    sampler: SentenceSampler
    primes_in_a_row: int
    fillers: int
    neutral: bool
    seed: int
    set_number: int | None = None
    """In a crossed design, where all primes of a set have the same words around them."""
    alone: bool = False
    _made: dict[Twins, tuple[Twins, tuple[str, ...]]] = field(default_factory=dict)

    def add_to(self, item: Item) -> Item:
        if item.prime not in self._made:
            self._made[item.prime] = self._surround(item.prime)
        prime, sequences = self._made[item.prime]
        return replace(item, prime=prime, sequences=sequences)

    def _surround(self, prime: Twins) -> tuple[Twins, tuple[str, ...]]:
        verb, determiner = prime.group, prime.words["determiner"]
        rng = self._rng(prime, "earlier")
        pronouns = self.sampler.deal_pronouns(determiner, self.primes_in_a_row, with_shared=False)
        if self.set_number is not None:  # any other pronoun may be a target's
            pronouns = [self.sampler.pronoun_of(prime) or ""] * self.primes_in_a_row
        earlier = self.sampler.draw(verb, determiner, pronouns[1:], rng, distinct=True)
        rows = [[twins.sentences[side] for twins in (*earlier, prime)] for side in (0, 1)]
        fillers = self._neutral_sentences(prime, self.fillers, "fillers")
        if self.neutral:
            rows.append(self._neutral_sentences(prime, self.primes_in_a_row, "neutral"))
            prime = replace(prime, sentences=(*prime.sentences, rows[-1][-1]))
        if self.alone:
            *before, last = map(self._with_verb_alone, (*earlier, prime))
            rows.append([twins.sentences[-1] for twins in (*before, last)])
            regions = (*map(prime.regions_of, range(len(prime.sentences))), last.regions[-1])
            prime = replace(prime, sentences=(*prime.sentences, rows[-1][-1]), regions=regions)
        return prime, tuple("\n".join(row + fillers) for row in rows)

    def _with_verb_alone(self, twins: Twins) -> Twins:
        slots = self.alternation.slots | self.alternation.verbs[twins.group].slots
        heads = {slot: twins.words[slot] for slot in slots}
        return self.alternation.twins(twins.group, twins.words["determiner"], heads, alone=True)

    def _neutral_sentences(self, prime: Twins, count: int, purpose: str) -> list[str]:
        rng, determiner = self._rng(prime, purpose), prime.words["determiner"]
        nouns = next(iter(self.sampler.nouns_for(prime.group, determiner).values()))
        frames = rng.sample(self.alternation.neutral, len(self.alternation.neutral))
        return [
            self.alternation.neutral_sentence(frame, rng.choice(nouns), determiner)
            for frame in islice(cycle(frames), count)
        ]

    def _rng(self, prime: Twins, purpose: str) -> Random:
        owner = prime.sentences[0] if self.set_number is None else self.set_number
        return Random(f"{self.seed}/{purpose}/{owner}")
