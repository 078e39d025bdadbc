"""Reads and changes the hidden state between a model's blocks.

Layer 0 is the embeddings as the first block gets them, and layer L is the output of the L-th block.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

from ife.backends.hf.devices import full_precision, input_device
from ife.backends.hf.encoding import MARK, Encoded
from ife.backends.tree.plain import padded
from ife.records import UserError

_TOKENS_PER_PASS = 768


class _FarEnough(Exception):
    pass


def count_layers(config: PreTrainedConfig) -> int | None:
    return getattr(config.get_text_config(), "num_hidden_layers", None)


def blocks_of(network: PreTrainedModel) -> nn.ModuleList:
    for module in network.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == count_layers(network.config):
            return module
    raise UserError(f"{network.name_or_path} has no plain stack of layers. Choose another model.")


@contextmanager
def at_layer(
    network: PreTrainedModel, layer: int, change: Callable[[Tensor], Tensor]
) -> Iterator[None]:
    """Within this block, the [rows, tokens, width] state of a layer passes through `change`."""
    blocks = blocks_of(network)
    if layer > len(blocks):
        raise UserError(f"There is no layer {layer}. Choose from 0 to {len(blocks)}.")

    def changed(values: Any) -> Any:
        state = values if isinstance(values, Tensor) else values[0]
        if state.dim() != 3:
            raise UserError(
                f"{network.name_or_path} has several states a token. Choose another model."
            )
        return change(state) if state is values else (change(state), *values[1:])

    if layer:
        hook = blocks[layer - 1].register_forward_hook(lambda _, __, output: changed(output))
    else:
        hook = blocks[0].register_forward_pre_hook(lambda _, inputs: changed(inputs))
    with hook:
        yield


@contextmanager
def adding_at_marks(network: PreTrainedModel, layer: int, vectors: Tensor) -> Iterator[None]:
    """Within this block, a token that carries n marks gets the n-th of `vectors` added to it."""
    table = torch.cat([torch.zeros_like(vectors[:1]), vectors]).to(input_device(network))
    marks = torch.empty(0)

    def unmark(_: nn.Module, inputs: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        nonlocal marks
        marks = named["input_ids"] // MARK
        return inputs, named | {"input_ids": named["input_ids"] % MARK}

    with (
        network.register_forward_pre_hook(unmark, with_kwargs=True),
        at_layer(network, layer, lambda state: state + table[marks].to(state)),
    ):
        yield


def read_states(
    network: PreTrainedModel,
    sequences: Sequence[Encoded],
    places: Sequence[Sequence[int]],
    layers: Sequence[int],
) -> Iterator[Tensor]:
    """[layers, rows, places, width] on the host, for one batch of the sequences after another."""
    rows = max(1, _TOKENS_PER_PASS // max(len(sequence.tokens) for sequence in sequences))
    for start in range(0, len(sequences), rows):
        batch = slice(start, start + rows)
        yield _read_batch(network, sequences[batch], torch.tensor(places[batch]), layers)


@torch.no_grad()
@full_precision()
def _read_batch(
    network: PreTrainedModel, sequences: Sequence[Encoded], places: Tensor, layers: Sequence[int]
) -> Tensor:
    states: list[Tensor] = []

    def keep(state: Tensor) -> Tensor:
        states.append(state[torch.arange(len(places))[:, None], places].float().cpu())
        if len(states) == len(layers):
            raise _FarEnough
        return state

    tokens = padded(sequences, input_device(network))[:, : int(places.max()) + 1]
    with ExitStack() as hooks, suppress(_FarEnough):
        for layer in layers:
            hooks.enter_context(at_layer(network, layer, keep))
        network(input_ids=tokens, use_cache=False)
    return torch.stack(states)
