"""Draws sentences such that those of one determiner share no noun with those of the other."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, islice
from random import Random

from ife.corpus.generated.alternation import Alternation
from ife.records import Twins, UserError

_DRAWS_BEFORE_GIVING_UP = 5_000


class SentenceSampler:
    """Each determiner owns half of every word class.

    An odd pronoun out belongs to both determiners, at half the rate, so that all pronouns are
    equally frequent. It is the only word on which a prime and a target can clash.
    """

    def __init__(self, alternation: Alternation, pronoun_slot: str | None, rng: Random) -> None:
        self._alternation = alternation
        self._pronoun_slot = pronoun_slot
        self._nouns: dict[str, dict[str, list[str]]] = {d: {} for d in alternation.determiners}
        for word_class, nouns in alternation.nouns.items():
            shuffled = rng.sample(nouns, len(nouns))
            for side, own in enumerate(self._nouns.values()):
                own[word_class] = shuffled[side::2]

        pronouns = rng.sample(alternation.pronouns, len(alternation.pronouns))
        shared = [pronouns.pop()] if len(pronouns) % 2 else []
        first, second = pronouns[::2], pronouns[1::2]
        # Equally many cards from the two decks hold all pronouns equally often, within one.
        decks = first + shared + first, second + second + shared
        self._decks = dict(zip(alternation.determiners, decks, strict=True))
        self.shared_pronoun = shared[0] if shared else None

    def deal_pronouns(self, determiner: str, count: int, with_shared: bool = True) -> list[str]:
        """The same mix for every verb, so that pronouns add no noise to a slope over verbs."""
        deck = [p for p in self._decks[determiner] if with_shared or p != self.shared_pronoun]
        return list(islice(cycle(deck or [""]), count))

    def pronoun_of(self, twins: Twins) -> str | None:
        return twins.words[self._pronoun_slot] if self._pronoun_slot else None

    def nouns_for(self, verb: str, determiner: str) -> dict[str, list[str]]:
        classes = self._alternation.slots | self._alternation.verbs[verb].slots
        return {
            slot: [noun for name in names for noun in self._nouns[determiner][name]]
            for slot, names in classes.items()
        }

    def draw(
        self,
        verb: str,
        determiner: str,
        pronouns: Sequence[str],
        rng: Random,
        distinct: bool,
        nouns: Iterable[Mapping[str, str]] = ({},),
    ) -> list[Twins]:
        """One pair of twins for each of `pronouns`, which a corpus without pronouns only counts.

        Each takes the next of `nouns`, which fill some slots beforehand.
        """
        candidates = self.nouns_for(verb, determiner)
        seen: set[tuple[str, ...]] = set()
        drawn = []
        for pronoun, given in zip(pronouns, cycle(nouns)):
            given = {**given, self._pronoun_slot or "": pronoun}
            for _ in range(_DRAWS_BEFORE_GIVING_UP):
                heads = {slot: given.get(slot) or rng.choice(of) for slot, of in candidates.items()}
                words = tuple(heads.values())
                if len(set(words)) == len(words) and not (distinct and words in seen):
                    break
            else:
                raise UserError(
                    f"The lexicon has too few different sentences for '{verb}'. "
                    "Ask for fewer targets or primes, or add nouns."
                )
            seen.add(words)
            drawn.append(self._alternation.twins(verb, determiner, heads))
        return drawn
