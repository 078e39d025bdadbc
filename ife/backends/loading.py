"""A model's settings, and loading it from the Hugging Face hub or a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import torch
import transformers
from huggingface_hub import errors as hub
from pydantic import BaseModel, Field
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel
from transformers.activations import NewGELUActivation

from ife.backends import hardware
from ife.backends.language_model import LanguageModel
from ife.backends.precision import centre_output_head
from ife.records import UserError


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
        source = Path(self.name).expanduser()
        if source.is_dir() and self.revision:
            raise UserError(f"{self.name} is a folder and has no revisions. Unset model.revision.")
        name = str(source) if source.is_dir() else self.name

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        options = {"revision": self.revision, "trust_remote_code": False}
        try:
            config = AutoConfig.from_pretrained(name, **options)
            if config.is_encoder_decoder:
                raise UserError(f"{name} is an encoder-decoder. Choose a causal language model.")
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
            network, loaded = AutoModelForCausalLM.from_pretrained(
                name, dtype=dtype, device_map={"": device}, output_loading_info=True, **options
            )
        except (OSError, ValueError) as error:
            raise UserError(self._explain(error)) from error
        if loaded["missing_keys"]:
            raise UserError(
                f"{name} has no weights for {min(loaded['missing_keys'])}, which would be random. "
                "Choose a checkpoint of a causal language model."
            )

        _fuse_gelu(network)
        if network.dtype != torch.float32:
            centre_output_head(network)
        if device.type == "cpu" and self.cpu_kernels:
            hardware.reuse_freed_memory()
        return LanguageModel(
            network,
            tokenizer,
            use_tree=self.scorer == "tree",
            batch_nodes=self.batch_nodes,
            cpu_kernels=self.cpu_kernels,
        )

    def _explain(self, error: BaseException) -> str:
        for cause in _causes(error):
            status = getattr(getattr(cause, "response", None), "status_code", None)
            if isinstance(cause, hub.GatedRepoError) or status == 403:
                return (
                    f"No access to {self.name}: it is gated or blocked. Request access at "
                    f"https://huggingface.co/{self.name}, then run `hf auth login` or set HF_TOKEN."
                )
            if isinstance(cause, hub.RevisionNotFoundError):
                return f"{self.name} has no revision '{self.revision}'. Check model.revision."
            if isinstance(cause, hub.RepositoryNotFoundError | hub.HFValidationError):
                return (
                    f"'{self.name}' is neither a folder nor a model on the hub. Check model.name; "
                    "for a private model, run `hf auth login`."
                )
        reason = str(error).partition("\n")[0].rstrip(".")
        return f"Cannot load {self.name}: {reason}. Check model.name and model.revision."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _fuse_gelu(network: PreTrainedModel) -> None:
    """GPT-2's GELU is spelt out in eight operations. torch has the same function as one."""
    for name, module in list(network.named_modules()):
        if isinstance(module, NewGELUActivation):
            network.set_submodule(name, nn.GELU(approximate="tanh"))
