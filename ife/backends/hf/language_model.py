"""A model loaded in this process."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ife.backends.hf import devices
from ife.backends.hf.encoding import Encoded, Encoder
from ife.backends.hf.kernels import CpuKernels
from ife.backends.memory import is_out_of_memory
from ife.backends.tree.check import CheckedTree
from ife.backends.tree.plain import PlainScorer
from ife.backends.tree.prefix_tree import TreeScorer
from ife.backends.tree.rounding import Rounding, largest_gap
from ife.backends.tree.scorer import Collect, Scorer, score_now
from ife.records import Request, TokenScores, UserError, gist

_NEAR_ZERO = 2.0**-30
_CONTEXT_LENGTHS = ("max_position_embeddings", "max_seq_len", "max_target_positions")
# Of a request's text. The plain scorer reads the context again each time, and at a lower rate.
_CHARACTERS_PER_TOKEN = {"tree": 8.0, "plain": 0.5}
# On a GPU, the plain scorer's time goes by the sequence and hardly by the model's size.
_MOST_CHARACTERS_PER_BATCH = {"tree": 1 << 17, "plain": 1 << 12}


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
        self.tokens_per_batch = devices.tokens_per_batch(self.device, parameters)
        embeddings = getattr(network.get_input_embeddings(), "num_embeddings", None)
        self.encoder = Encoder(
            tokenizer, _context_length(network), chat_template, start_token, embeddings
        )
        start = "".join(tokenizer.convert_ids_to_tokens(self.encoder.start))
        self._provenance, self._guards = {**provenance, "start_token": start}, guards
        self.kernels = CpuKernels(network, cpu_kernels and self.device.type == "cpu")

        self._scorer: Scorer = PlainScorer(network, self.device)
        self.rounding, ordinary = Rounding(network, self._scorer), self.encoder.ordinary_tokens(12)
        self._refuse_unless_causal(self.rounding, ordinary)
        if use_tree:
            tree = TreeScorer(network, batch_nodes)
            self._scorer = CheckedTree(tree, self._scorer, self.rounding, ordinary)

    @property
    def characters_per_batch(self) -> int:
        characters = self.tokens_per_batch * _CHARACTERS_PER_TOKEN[self._scorer.name]
        return min(int(characters), _MOST_CHARACTERS_PER_BATCH[self._scorer.name])

    def admit(self, requests: Iterable[Request]) -> None:
        if longest := self.encoder.longest(requests):
            self._scorer.prepare([Encoded(longest, 1)])  # settles the scorer, and a batch's size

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

    def require_unchanged(self) -> None:
        for guard in self._guards:
            guard()

    def describe(self) -> dict[str, Any]:
        places = [str(place) for place in devices.placements(self.network)]
        return {
            "model": {**self._provenance, "dtype": str(self.network.dtype).removeprefix("torch.")},
            "hardware": devices.describe(self.device) | {"weights_on": places},
            "scoring": {"path": self._scorer.name, "kernels": self.kernels.name},
        }

    def _refuse_unless_causal(self, rounding: Rounding, ordinary: list[int]) -> None:
        """transformers loads some models as causal ones, though they read ahead."""
        name, start = self.network.name_or_path, ordinary[2:]
        texts = [Encoded(start + [token] * 4, 1) for token in ordinary[:2]] + [Encoded(start, 1)]
        try:
            one, other, short = (
                [logps[: len(start) - 1]] for logps in score_now(self._scorer, texts)
            )
        except Exception as error:  # it wants other inputs, or gives other outputs
            if is_out_of_memory(error):
                raise
            raise UserError(
                f"{name} cannot score plain text: {gist(error)}. Choose another model."
            ) from error
        if not (
            rounding.explains(largest_gap(one, other), texts[2:], same_shape=True)
            and rounding.explains(largest_gap(one, short), texts[2:])
        ):
            raise UserError(
                f"{name} reads ahead in a sentence, so it gives no left-to-right probabilities. "
                "Choose a causal language model."
            )


def _with_offsets(collect: Collect, encoded: list[Encoded]) -> Callable[[], list[TokenScores]]:
    return lambda: list(map(TokenScores, collect(), (sequence.ends for sequence in encoded)))


def _context_length(network: PreTrainedModel) -> int | None:
    config = network.config.get_text_config()
    lengths = (getattr(config, name, None) for name in _CONTEXT_LENGTHS)
    return next((length for length in lengths if length and length > 0), None)
