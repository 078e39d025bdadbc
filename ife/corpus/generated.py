"""The paper's design: each target meets one lexically independent prime of every other verb."""

from itertools import cycle, islice
from random import Random

from pydantic import BaseModel, Field, field_validator

from ife.corpus.alternation import Alternation
from ife.corpus.sampler import SentenceSampler
from ife.records import MAX_TRIALS, TRIALS_PER_ITEM, Corpus, Item, Twins, UserError


class GeneratedCorpus(BaseModel, extra="forbid", strict=True, frozen=True):
    alternation: str = "dative"
    pronoun_slot: str | None = "recipient"
    targets_per_verb: int = Field(default=50, ge=1)
    primes_per_verb: int | None = Field(default=10, ge=2)
    seed: int = 0

    @field_validator("primes_per_verb")
    @classmethod
    def _even(cls, count: int | None) -> int | None:
        if count is not None and count % 2:
            raise ValueError("half of the primes take each determiner, so give an even number")
        return count

    def build(self) -> Corpus:
        alternation = Alternation.named(self.alternation)
        self._check(alternation)
        sampler = SentenceSampler(alternation, self.pronoun_slot, self._rng("halves"))
        targets = self._targets(alternation, sampler)
        first, second = alternation.determiners
        items: list[Item] = []
        for verb in alternation.verbs:
            for determiner, opposite in ((first, second), (second, first)):
                met = [target for target in targets[opposite] if target.group != verb]
                items += map(Item, self._primes(sampler, verb, determiner, met), met)
        return Corpus(alternation.structures, tuple(items))

    def _rng(self, purpose: str) -> Random:
        # A stream for each purpose: the targets stay the same whatever the primes are.
        return Random(f"{self.seed}/{purpose}")

    def _check(self, alternation: Alternation) -> None:
        if self.pronoun_slot not in (None, *alternation.slots):
            raise UserError(
                f"corpus.pronoun_slot={self.pronoun_slot} is no part of the sentence. "
                f"Choose from {', '.join(alternation.slots)} or null."
            )
        verbs = len(alternation.verbs)
        trials = TRIALS_PER_ITEM * self.targets_per_verb * verbs * (verbs - 1)
        if trials > MAX_TRIALS:
            raise UserError(
                f"corpus.targets_per_verb={self.targets_per_verb} makes {trials:,} trials, "
                f"and the limit is {MAX_TRIALS:,}. Lower it."
            )

    def _targets(
        self, alternation: Alternation, sampler: SentenceSampler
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
                targets[determiner] += sampler.draw(verb, determiner, pronouns, rng, distinct=True)
        return targets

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
            while clash(primes[here], target):
                there = rng.randrange(len(targets))
                if not clash(primes[here], targets[there]):
                    primes[here], primes[there] = primes[there], primes[here]
        return primes
