"""The crossed design: every prime verb appears in every set, in the very same words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from ife.corpus.generated.alternation import Alternation
from ife.corpus.generated.sampler import SentenceSampler
from ife.records import Item, Twins, UserError


@dataclass
class CrossedSets:
    """A set depends on the seed and its number alone, and its targets on their places in it.

    So a smaller corpus is part of a larger one, and their stored scores serve both.
    """

    alternation: Alternation
    pronoun_slot: str | None
    verbs: int | None
    seed: int

    def __post_init__(self) -> None:
        every = self.alternation.verbs
        held_out = self.alternation.target_verbs or self._mixed(every)[: max(2, len(every) // 5)]
        self._target_verbs = self._by_preposition(held_out)
        rest = [verb for verb in every if verb not in held_out]
        if len(rest) < 2:
            raise UserError(
                f"The targets take {len(held_out)} verbs, which leaves {len(rest)} for the primes. "
                "Add verbs to the alternation."
            )
        if (count := self.verbs or len(rest)) > len(rest):
            raise UserError(
                f"corpus.verbs is {count}, but this corpus has only {len(rest)} prime verbs."
            )
        self.prime_verbs = sorted(self._mixed(self._shuffled(rest, "verbs"))[:count])
        self.alternation = self.alternation.with_common_nouns(rest)

    def sampler(self, number: int) -> SentenceSampler:
        """Each set halves the nouns anew, so that no accident of the seed is common to all sets."""
        return SentenceSampler(self.alternation, self.pronoun_slot, self._rng("halves", number))

    def items(self, number: int, targets: int) -> list[Item]:
        sampler = self.sampler(number)
        determiner, opposite = self._in_turn(list(self.alternation.determiners), number, "articles")
        pronoun, *others = self._in_turn(self.alternation.pronouns or ["", ""], number, "pronouns")
        # The same for a whole round of sets, so that the targets' pronouns are balanced too.
        turn = number // (len(others) + 1)
        pronouns_of = defaultdict(list)
        for place in range(targets):
            row, kind = divmod(place, len(self._target_verbs))
            verbs = self._in_turn(self._target_verbs[kind], number, f"target verbs {kind}")
            pronouns_of[verbs[row % len(verbs)]].append(others[(2 * turn + place) % len(others)])
        met: list[Twins] = []
        slot = next(iter(self.alternation.slots))
        for verb, pronouns in pronouns_of.items():
            # Targets that begin with the same noun are scored faster.
            suited = sampler.nouns_for(verb, opposite)[slot]
            start = {slot: met[0].words[slot]} if met and met[0].words[slot] in suited else {}
            rng = self._rng("targets", number, verb)
            met += sampler.draw(verb, opposite, pronouns, rng, True, [start])
        primes = (
            sampler.draw(verb, determiner, [pronoun], self._rng("primes", number), True)[0]
            for verb in self.prime_verbs
        )
        return [Item(prime, target) for prime in primes for target in met]

    def _in_turn[T](self, words: Sequence[T], number: int, purpose: str) -> list[T]:
        """The words in this set's order. In each round of sets, each stands once in each place."""
        turn, start = divmod(number, len(words))
        order = self._shuffled(words, purpose, turn)
        return order[start:] + order[:start]

    def _by_preposition(self, verbs: Iterable[str]) -> list[list[str]]:
        """Or by whatever else an alternation's verbs bring to the frame."""
        kinds = defaultdict(list)
        for verb in verbs:
            kinds[tuple(sorted(self.alternation.verbs[verb].words.items()))].append(verb)
        return list(kinds.values())

    def _mixed(self, verbs: Iterable[str]) -> list[str]:
        return [verb for row in zip_longest(*self._by_preposition(verbs)) for verb in row if verb]

    def _shuffled[T](self, words: Sequence[T], *purpose: object) -> list[T]:
        return self._rng(*purpose).sample(words, len(words))

    def _rng(self, *purpose: object) -> Random:
        return Random("/".join(map(str, (self.seed, "crossed", *purpose))))
