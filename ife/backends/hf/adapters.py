"""A peft adapter, merged into its base, so that every mode gets an ordinary model."""

import warnings
from typing import Any

import torch
from transformers import PreTrainedModel
lazy from peft import PeftConfig, PeftModel, load_peft_weights  # slow, and seldom needed

from ife.backends.hf import devices
from ife.backends.hf.checkpoint import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Checkpoint, read_json
from ife.backends.hf.encoding import Encoded
from ife.backends.tree.plain import PlainScorer
from ife.backends.tree.rounding import Rounding, largest_gap
from ife.backends.tree.scorer import score_now
from ife.records import UserError, gist


def base_of(adapter: Checkpoint) -> tuple[str, str | None]:
    """Its name and revision. As in transformers, a folder's own weights come first."""
    if not adapter.commit and adapter.holds_a_model:
        return adapter.source, None
    config = read_json(adapter.folder / ADAPTER_CONFIG)
    if not (name := config.get("base_model_name_or_path")):
        raise UserError(
            f"The adapter {adapter.source} names no base model. Set base_model_name_or_path in its "
            f"{ADAPTER_CONFIG}."
        )
    return name, config.get("revision")


def with_adapter(network: PreTrainedModel, adapter: Checkpoint) -> PreTrainedModel:
    def refusal(
        reason: str, remedy: str = "Choose one that changes weights, such as LoRA"
    ) -> UserError:
        return UserError(f"The adapter {adapter.source} {reason}. {remedy}.")

    folder = str(adapter.folder)
    config = PeftConfig.from_pretrained(folder)
    if config.task_type not in (None, "CAUSAL_LM"):
        raise refusal(f"is for the task {config.task_type}", "Choose one for CAUSAL_LM")
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise refusal("adds tokens to a text, or waits for some")
    if devices.is_offloaded(network):
        raise refusal("cannot join offloaded weights", "Save it merged, with merge_and_unload()")
    if not any(map(adapter.has, ADAPTER_WEIGHTS)):
        raise refusal("has no weights", f"Add its {ADAPTER_WEIGHTS[0]}")
    _fit_embeddings(network, folder)
    embeddings, head = _ends(network)
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        try:
            adapted = PeftModel.from_pretrained(
                network, folder, config=config, torch_device="cpu", strict_adapter_check="error"
            ).eval()
        except (RuntimeError, ValueError) as error:
            reason = f"does not fit its base ({gist(error)[:200]})"
            raise refusal(reason, f"Check the base that its {ADAPTER_CONFIG} names") from error
        if getattr(network, "hf_quantizer", None):  # merging would round the adapter away
            return network
        plain, text = (
            PlainScorer(network, devices.input_device(network)),
            [Encoded([*range(9, 25)], 1)],
        )
        expected = score_now(plain, text)
        if _ends(network) != (embeddings, head):  # a change to one must not reach a tied other
            head.weight = torch.nn.Parameter(head.weight.clone())
        try:
            adapted.merge_and_unload(safe_merge=True)
        except (AttributeError, NotImplementedError, ValueError) as error:
            raise refusal("cannot be merged into its base") from error
    if not Rounding(network, plain).explains(largest_gap(expected, score_now(plain, text)), text):
        raise refusal("scores differently once it is merged", "Try model.dtype=float32")
    return network


def _ends(network: PreTrainedModel) -> tuple[Any, Any]:
    return network.get_input_embeddings(), network.get_output_embeddings()


def _fit_embeddings(network: PreTrainedModel, folder: str) -> None:
    """An adapter that was trained with new tokens holds whole embeddings, with more rows."""
    saved = load_peft_weights(folder, device="cpu")
    ends = _ends(network)
    names = [name for name, module in network.named_modules() if module in ends]
    rows = [
        len(saved[key])
        for name in names
        for within in ("", ".base_layer")
        if (key := f"base_model.model.{name}{within}.weight") in saved
    ]
    is_tied = ends[0].weight is getattr(ends[1], "weight", None)
    if len(rows) >= 2 - is_tied and rows[0] != len(ends[0].weight):
        network.resize_token_embeddings(rows[0], mean_resizing=False)
