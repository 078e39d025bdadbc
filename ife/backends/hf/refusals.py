"""Refuses, in one line, checkpoints that cannot be loaded or would give wrong numbers."""

from collections.abc import Iterator
from typing import Any

from huggingface_hub import errors as hub
from transformers import PreTrainedConfig, PreTrainedTokenizerBase
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_MASKED_LM_MAPPING_NAMES,
)

from ife.backends.hf.checkpoint import is_bare_404
from ife.backends.model import without_addresses
from ife.records import UserError, gist

_FEWEST_ORDINARY_TOKENS = 8
_NETWORK = (hub.LocalEntryNotFoundError, hub.OfflineModeIsEnabled, ConnectionError, TimeoutError)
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


def explain_load_error(error: BaseException, name: str, revision: str | None) -> str:
    for cause in _causes(error):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(cause, hub.GatedRepoError) or status == 403:
            return (
                f"No access to {name}: it is gated or blocked. Request access at "
                f"https://huggingface.co/{name}, then run `hf auth login` or set HF_TOKEN."
            )
        if isinstance(cause, hub.RevisionNotFoundError):
            return f"{name} has no revision '{revision}'. Check model.revision."
        if isinstance(cause, hub.RepositoryNotFoundError | hub.HFValidationError):
            return (
                f"'{name}' is neither a folder nor a model on the hub. Check model.name; "
                "for a private model, run `hf auth login`."
            )
        if is_bare_404(cause):
            return f"The hub lacks {name} or a part of it. Check model.name and model.revision."
    if any(isinstance(cause, _NETWORK) for cause in _causes(error)):
        return (
            f"The hub cannot be reached, and the cache lacks {name} or a part of it. Run the job "
            f"once with a network, or fetch it with `hf download {name}`."
        )
    reason = without_addresses(gist(error))
    return f"Cannot load {name}: {reason}. Check that its config, tokenizer and weights are whole."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
