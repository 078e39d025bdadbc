"""A model's settings, and loading it from the Hugging Face hub or a folder."""

from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Literal, cast

import torch
import transformers
from huggingface_hub import hf_hub_download
from pydantic import BaseModel, Field
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ife.backends import hardware
from ife.backends.gelu import fuse_gelu
from ife.backends.language_model import LanguageModel
from ife.backends.load_errors import explain_load_error
from ife.backends.precision import centre_output_head
from ife.records import UserError

_FEWEST_ORDINARY_TOKENS = 8


class LocalModel(BaseModel, extra="forbid", strict=True, frozen=True):
    name: str = Field(min_length=1)
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    device: str = "auto"
    scorer: Literal["tree", "plain"] = "tree"
    batch_nodes: int | None = Field(default=None, ge=1)
    cpu_kernels: bool = True

    def load(self, needs_float32: bool = False) -> LanguageModel:
        device = hardware.choose_device(self.device)
        dtype = self.dtype
        if dtype == "auto" and (needs_float32 or device.type == "cpu"):
            dtype = "float32"
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            source, commit = self._locate()
            options: dict[str, Any] = {"revision": commit, "trust_remote_code": False}
            config = AutoConfig.from_pretrained(source, **options)
            parameters = _count_parameters(source, config, dtype, device)
            tokenizer = AutoTokenizer.from_pretrained(source, **options)
            _require_vocabulary(source, tokenizer)
            network = _read_network(source, options, config, dtype, device)
        except Exception as error:  # a damaged checkpoint can raise anything
            if isinstance(error, UserError) or hardware.is_out_of_memory(error):
                raise
            raise UserError(explain_load_error(error, self.name, self.revision)) from error

        if device.type == "cpu" and self.cpu_kernels:
            hardware.reuse_freed_memory()
        return LanguageModel(
            network,
            tokenizer,
            provenance={"name": source, "revision": commit, "parameters": parameters},
            use_tree=self.scorer == "tree",
            batch_nodes=self.batch_nodes,
            cpu_kernels=self.cpu_kernels,
        )

    def _locate(self) -> tuple[str, str | None]:
        """A folder, or a hub id with the commit that its revision names now."""
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            config = hf_hub_download(self.name, "config.json", revision=self.revision)
            return self.name, Path(config).parent.name  # the cache names its folders by commit
        if self.revision:
            raise UserError(f"{self.name} is a folder and has no revisions. Unset model.revision.")
        return str(folder), None


def _count_parameters(
    source: str, config: PreTrainedConfig, dtype: str, device: torch.device
) -> int:
    """Also refuses a model that cannot fit, since the system would kill the whole sweep for it."""
    if config.is_encoder_decoder:
        raise UserError(f"{source} is an encoder-decoder. Choose a causal language model.")
    with torch.device("meta"):
        count: int = AutoModelForCausalLM.from_config(deepcopy(config)).num_parameters()
    width = 4 if dtype == "float32" else 2
    needed, present = count * width, hardware.total_bytes(device)
    if needed > present and not hasattr(config, "quantization_config"):
        remedy = "model.dtype=bfloat16 or " if width == 4 and needed / 2 < present else ""
        raise UserError(
            f"{source} needs {needed / 1e9:.0f} GB for its weights, and {device} has "
            f"{present / 1e9:.0f} GB. Use {remedy}a device with more memory."
        )
    return count


def _require_vocabulary(source: str, tokenizer: PreTrainedTokenizerBase) -> None:
    """Without tokenizer files, transformers makes one that knows only the special tokens."""
    if len(tokenizer) < len(tokenizer.added_tokens_decoder) + _FEWEST_ORDINARY_TOKENS:
        raise UserError(f"{source} has no tokenizer files. Copy them from its base model.")


def _read_network(
    source: str, options: dict[str, Any], config: PreTrainedConfig, dtype: str, device: torch.device
) -> PreTrainedModel:
    read: Any = partial(AutoModelForCausalLM.from_pretrained, source, **options)
    network, report = read(
        dtype=dtype, device_map={"": device}, output_loading_info=True, ignore_mismatched_sizes=True
    )
    if unusable := {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}:
        raise UserError(
            f"{source} has no weights for {min(unusable)} that match its config, so they would be "
            "random. Choose a checkpoint of a causal language model."
        )
    fuse_gelu(network)
    if network.dtype != torch.float32:
        was_rounded = config.dtype in (None, torch.float32)
        exact = read(dtype="auto") if was_rounded else network
        centre_output_head(network.get_output_embeddings(), exact.get_output_embeddings().weight)
    return cast(PreTrainedModel, network)
