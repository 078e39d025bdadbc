"""A generated corpus. In the paper's design, a target meets one prime of every other verb."""

from dataclasses import replace
from itertools import cycle, islice, product
from random import Random
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from ife.corpus.generated.alternation import BUILT_IN, Alternation
from ife.corpus.generated.crossed import CrossedSets
from ife.corpus.generated.sampler import SentenceSampler
from ife.corpus.generated.surroundings import Surroundings
from ife.records import (
    ALONE,
    MAX_TRIALS,
    NEUTRAL,
    TRIALS_PER_ITEM,
    VERB,
    Corpus,
    Item,
    Twins,
    UserError,
)

_SWAPS_BEFORE_GIVING_UP = 10_000


class GeneratedCorpus(BaseModel, extra="forbid", strict=True, frozen=True):
    alternation: str
    pronoun_slot: str | None
    design: Literal["paper", "crossed"]
    targets_per_verb: int = Field(ge=1)
    primes_per_verb: int | None = Field(ge=2)
    verbs: int | None = Field(ge=2)
    sets: int = Field(ge=1)
    targets_per_set: int = Field(ge=2, multiple_of=2)
    alone_sets: int = Field(ge=0)
    primes_in_a_row: int = Field(ge=1, le=100)
    fillers: int = Field(ge=0, le=1000)
    shared: str | None
    neutral: bool
    seed: int

    @field_validator("primes_per_verb")
    @classmethod
    def _even(cls, count: int | None) -> int | None:
        if count is not None and count % 2:
            raise ValueError("half of the primes take each determiner, so give an even number")
        return count

    def build(self) -> Corpus:
        alternation = Alternation.named(self.alternation)
        self._check(alternation)
        corpus = Corpus(
            alternation.structures,
            (),
            (NEUTRAL,) if self.neutral else (),
            is_built_in=self.alternation in BUILT_IN,
        )
        if self.design == "crossed":
            return self._crossed(alternation, corpus)
        return replace(corpus, items=tuple(self._paper(alternation)))

    def _crossed(self, alternation: Alternation, corpus: Corpus) -> Corpus:
        if self.shared:
            raise UserError(
                "In the crossed design a prime and its target share no word. Unset corpus.shared, "
                "or use corpus.design=paper."
            )
        sets = CrossedSets(alternation, self.pronoun_slot, self.verbs, self.seed)
        alone_sets = min(self.alone_sets, self.sets) if alternation.alone else 0
        per_set = len(sets.prime_verbs) * self.targets_per_set
        self._limit(
            "corpus.sets or corpus.targets_per_set", per_set * self.sets, per_set * alone_sets
        )
        items: list[Item] = []
        for number in range(self.sets):
            around = self._surroundings(sets.alternation, sets.sampler(number))
            around = replace(around, set_number=number, alone=number < alone_sets)
            items += map(around.add_to, sets.items(number, self.targets_per_set))
        numbers = [
            place // per_set + 1
            for place, item in enumerate(items)
            for _ in product(item.prime.sentences, item.target.sentences)
        ]
        controls = corpus.control_primes + ((ALONE,) if alone_sets else ())
        return replace(corpus, items=tuple(items), control_primes=controls, extras={"set": numbers})

    def _paper(self, alternation: Alternation) -> list[Item]:
        verbs = len(alternation.verbs)
        per_target = (self.primes_per_verb or 2) // 2 if self.shared == VERB else verbs - 1
        self._limit("corpus.targets_per_verb", self.targets_per_verb * verbs * per_target)
        sampler = SentenceSampler(alternation, self.pronoun_slot, self._rng("halves"))
        shared_nouns = self._shared_nouns(alternation, sampler)
        targets = self._targets(alternation, sampler, shared_nouns)
        first, second = alternation.determiners
        items: list[Item] = []
        for verb in alternation.verbs:
            for determiner, opposite in ((first, second), (second, first)):
                met = [t for t in targets[opposite] if (t.group == verb) == (self.shared == VERB)]
                if self.shared:
                    items += self._boosted(sampler, verb, determiner, met, shared_nouns[opposite])
                elif met:
                    primes = self._primes(sampler, verb, determiner, met)
                    items += map(Item, primes, met, strict=True)
        if self.primes_in_a_row > 1 or self.fillers or self.neutral:
            return list(map(self._surroundings(alternation, sampler).add_to, items))
        return items

    def _surroundings(self, alternation: Alternation, sampler: SentenceSampler) -> Surroundings:
        return Surroundings(
            alternation, sampler, self.primes_in_a_row, self.fillers, self.neutral, self.seed
        )

    def _rng(self, purpose: str) -> Random:
        # A stream for each purpose: the targets stay the same whatever the primes are.
        return Random(f"{self.seed}/{purpose}")

    def _check(self, alternation: Alternation) -> None:
        if self.pronoun_slot not in (None, *alternation.slots):
            raise UserError(
                f"corpus.pronoun_slot={self.pronoun_slot} is no part of the sentence. "
                f"Choose from {', '.join(alternation.slots)} or null."
            )
        if self.pronoun_slot and len(alternation.pronouns) < 2:
            raise UserError(f"{self.alternation} has no pronouns. Use corpus.pronoun_slot=null.")
        if (self.fillers or self.neutral) and not alternation.neutral:
            raise UserError(f"{self.alternation} has no neutral frames. Add some to it.")

    def _limit(self, keys: str, items: int, with_alone: int = 0) -> None:
        trials = (TRIALS_PER_ITEM + 2 * self.neutral) * items + 2 * with_alone
        if trials > MAX_TRIALS:
            raise UserError(
                f"That makes {trials:,} trials, and the limit is {MAX_TRIALS:,}. Lower {keys}."
            )

    def _shared_nouns(
        self, alternation: Alternation, sampler: SentenceSampler
    ) -> dict[str, list[dict[str, str]]]:
        """By the targets' determiner: a noun for each prime of a pool, that suits every verb."""
        if self.shared in (None, VERB):
            return {determiner: [{}] for determiner in alternation.determiners}
        slots = [slot for slot in alternation.slots if slot != self.pronoun_slot]
        slot = slots[0] if self.shared == "noun" else self.shared
        if slot not in slots:
            raise UserError(f"corpus.shared={slot}: choose from verb, noun, {', '.join(slots)}.")
        shared = {}
        for determiner in alternation.determiners:
            suited = (set(sampler.nouns_for(v, determiner)[slot]) for v in alternation.verbs)
            nouns = sorted(set.intersection(*suited))
            if not nouns:
                raise UserError(f"No {slot} suits every verb. Choose another corpus.shared.")
            self._rng("shared").shuffle(nouns)
            count = self.primes_per_verb // 2 if self.primes_per_verb else None
            shared[determiner] = [{slot: noun} for noun in nouns[:count]]
        return shared

    def _targets(
        self,
        alternation: Alternation,
        sampler: SentenceSampler,
        shared_nouns: dict[str, list[dict[str, str]]],
    ) -> dict[str, list[Twins]]:
        half, odd = divmod(self.targets_per_verb, 2)
        targets: dict[str, list[Twins]] = {}
        for side, determiner in enumerate(alternation.determiners):
            targets[determiner] = []
            for index, verb in enumerate(alternation.verbs):
                # An odd target goes to each determiner in turn. The shared pronoun, which suits
                # both, keeps the mix the same for all verbs.
                extra = odd if index % 2 == side else 0
                pronouns = sampler.deal_pronouns(determiner, half + extra)
                if extra and sampler.shared_pronoun:
                    pronouns[-1] = sampler.shared_pronoun
                rng = self._rng(f"targets/{verb}/{determiner}")
                targets[determiner] += sampler.draw(
                    verb, determiner, pronouns, rng, True, shared_nouns[determiner]
                )
        return targets

    def _boosted(
        self,
        sampler: SentenceSampler,
        verb: str,
        determiner: str,
        targets: list[Twins],
        shared_nouns: list[dict[str, str]],
    ) -> list[Item]:
        """Each target meets the primes that share its verb or its noun, and no other word."""
        rng = self._rng(f"primes/{verb}/{determiner}")

        def draw(nouns: list[dict[str, str]]) -> list[Twins]:
            pronouns = sampler.deal_pronouns(determiner, len(nouns), with_shared=False)
            return sampler.draw(verb, determiner, pronouns, rng, bool(self.primes_per_verb), nouns)

        def noun_of(twins: Twins) -> dict[str, str]:
            return {slot: twins.words[slot] for slot in shared_nouns[0]}

        if not self.primes_per_verb:
            return list(map(Item, draw(list(map(noun_of, targets))), targets, strict=False))
        pool = draw(shared_nouns * (self.primes_per_verb // 2 if self.shared == VERB else 1))
        return [Item(p, t) for t in targets for p in pool if noun_of(p) == noun_of(t)]

    def _primes(
        self, sampler: SentenceSampler, verb: str, determiner: str, targets: list[Twins]
    ) -> list[Twins]:
        """A prime for each target, with every prime used equally often, within one."""
        rng = self._rng(f"primes/{verb}/{determiner}")
        count = min(self.primes_per_verb // 2, len(targets)) if self.primes_per_verb else None
        # Where each verb has one target, they all hold the shared pronoun and no prime may.
        pronouns = sampler.deal_pronouns(
            determiner, count or len(targets), with_shared=self.targets_per_verb > 1
        )
        pool = sampler.draw(verb, determiner, pronouns, rng, distinct=count is not None)
        primes = list(islice(cycle(pool), len(targets)))
        rng.shuffle(primes)

        def clash(prime: Twins, target: Twins) -> bool:
            pronoun = sampler.pronoun_of(prime)
            return pronoun is not None and pronoun == sampler.pronoun_of(target)

        for here, target in enumerate(targets):
            for _ in range(_SWAPS_BEFORE_GIVING_UP):
                if not clash(primes[here], target):
                    break
                there = rng.randrange(len(targets))
                if not clash(primes[here], targets[there]):
                    primes[here], primes[there] = primes[there], primes[here]
            else:
                raise UserError(f"{self.alternation} needs an even number of pronouns. Add one.")
        return primes
