"""A model loaded in this process."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded, Encoder
from ife.backends.hf.kernels import CpuKernels
from ife.backends.hf.precision import working_dtype
from ife.backends.tree.check import FASTEST_FIRST, CheckedScorer, require_causal
from ife.backends.tree.plain import PlainScorer
from ife.backends.tree.rounding import Rounding
from ife.backends.tree.scorer import Collect
from ife.records import Request, TokenScores

_NEAR_ZERO = 2.0**-30
_CONTEXT_LENGTHS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
_MOST_TOKENS_PER_BATCH = 1 << 14  # a small model's time goes by the sequence, not by its size


class LanguageModel:
    def __init__(
        self,
        network: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        *,
        provenance: Mapping[str, Any],
        use_tree: bool = True,
        batch_nodes: int | None = None,
        cpu_kernels: bool = True,
        chat_template: bool = False,
        start_token: str | int | None = None,
        guards: Sequence[Callable[[], None]] = (),
    ) -> None:
        self.network = network.eval().requires_grad_(False)
        self.device = devices.input_device(network)
        parameters = provenance.get("parameters") or network.num_parameters()
        self.tokens_per_batch = devices.tokens_per_batch(network, parameters)
        embeddings = getattr(network.get_input_embeddings(), "num_embeddings", None)
        self.encoder = Encoder(
            tokenizer, _context_length(network), chat_template, start_token, embeddings
        )
        start = "".join(tokenizer.convert_ids_to_tokens(self.encoder.start))
        self._provenance, self._guards = {**provenance, "start_token": start}, guards
        self.kernels = CpuKernels(network, cpu_kernels and self.device.type == "cpu")

        plain, ordinary = PlainScorer(network, self.device), self.encoder.ordinary_tokens(12)
        self.rounding = Rounding(network, plain)
        require_causal(network, plain, self.rounding, ordinary)
        ways = [way(network, batch_nodes) for way in FASTEST_FIRST if use_tree]
        self._scorer = CheckedScorer(ways, plain, self.rounding, ordinary)

    @property
    def characters_per_batch(self) -> int:
        tokens = min(self.tokens_per_batch, _MOST_TOKENS_PER_BATCH)
        return int(tokens * self._scorer.current.characters_per_token)

    def admit(self, requests: Iterable[Request]) -> None:
        self._scorer.settle(self.encoder.longest(requests))

    def score(self, requests: Sequence[Request]) -> list[TokenScores]:
        (scores,) = self.score_each([requests])
        return scores

    def score_each(self, batches: Iterable[Sequence[Request]]) -> Iterator[list[TokenScores]]:
        """`score` for each batch, preparing the next while the device works on the last.

        A batch is launched before the next is asked for, so weights may change between batches.
        """
        return self.score_encoded(map(self.encoder.encode, batches))

    def score_encoded(self, batches: Iterable[list[Encoded]]) -> Iterator[list[TokenScores]]:
        finish = None
        for encoded in batches:
            launch = self._scorer.prepare(encoded)
            if finish:
                yield finish()
            finish = _with_offsets(launch(), encoded)
        if finish:
            yield finish()

    def margins(self, requests: Sequence[Request]) -> list[TokenScores]:
        """As the temperature nears 0, a log-prob times that temperature becomes the margin."""
        encoded = self.encoder.encode(requests)
        launch = self._scorer.prepare(encoded)

        def cool(_: Any, __: Any, output: Any) -> None:
            output.logits = output.logits.float() / _NEAR_ZERO

        with self.network.register_forward_hook(cool):
            found = launch()()
        return [TokenScores(_NEAR_ZERO * v, e.ends) for v, e in zip(found, encoded, strict=True)]

    @contextmanager
    def fixed_weights(self) -> Iterator[None]:
        with devices.full_precision(), self.kernels.packed_weights():
            yield

    @contextmanager
    def scoring_plainly(self) -> Iterator[None]:
        """One sentence at a time, to compare with."""
        usual = self._scorer
        self._scorer = CheckedScorer([], PlainScorer(self.network, self.device), self.rounding, [])
        try:
            yield
        finally:
            self._scorer = usual

    def require_unchanged(self) -> None:
        for guard in self._guards:
            guard()

    def describe(self) -> dict[str, Any]:
        places = [str(place) for place in devices.placements(self.network)]
        dtype = str(working_dtype(self.network)).removeprefix("torch.")
        return {
            "model": {**self._provenance, "dtype": dtype},
            "hardware": devices.describe(self.device) | {"weights_on": places},
            "scoring": {"path": self._scorer.current.name, "kernels": self.kernels.name},
        }


def _with_offsets(collect: Collect, encoded: list[Encoded]) -> Callable[[], list[TokenScores]]:
    return lambda: list(map(TokenScores, collect(), (each.ends for each in encoded), strict=True))


def _context_length(network: PreTrainedModel) -> int | None:
    config = network.config.get_text_config()
    lengths = (getattr(config, name, None) for name in _CONTEXT_LENGTHS)
    return next((length for length in lengths if length and length > 0), None)
