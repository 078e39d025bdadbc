"""Checkpoints that transformers would load, and that would give wrong numbers."""

from typing import Any

from transformers import PreTrainedConfig, PreTrainedTokenizerBase
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
)

from ife.records import UserError

_FEWEST_ORDINARY_TOKENS = 8
_REMEDY = "Choose a causal language model."


def require_causal_kind(source: str, config: PreTrainedConfig) -> None:
    kind = config.model_type
    if config.is_encoder_decoder:
        raise UserError(f"{source} is an encoder-decoder ({kind}). {_REMEDY}")
    is_decoder = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if kind in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not is_decoder:
        raise UserError(f"{source} is a masked language model ({kind}). {_REMEDY}")
    if kind not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise UserError(f"transformers cannot predict text with {source} ({kind}). {_REMEDY}")


def require_vocabulary(source: str, tokenizer: PreTrainedTokenizerBase) -> None:
    """Without tokenizer files, transformers makes one that knows only the special tokens."""
    if len(tokenizer) < len(tokenizer.added_tokens_decoder) + _FEWEST_ORDINARY_TOKENS:
        raise UserError(f"{source} has no tokenizer files. Copy them from its base model.")


def require_all_weights(source: str, report: dict[str, Any]) -> None:
    """`report` is transformers' loading info."""
    if unusable := {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}:
        raise UserError(
            f"{source} has no weights for {min(unusable)} that match its config, so they would be "
            "random. Choose a checkpoint of a causal language model."
        )
