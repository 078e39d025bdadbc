"""A model's settings, and loading it from the Hugging Face hub or a folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from huggingface_hub import errors as hub
from huggingface_hub import hf_hub_download
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from ife.backends import hardware
from ife.backends.gelu import fuse_gelu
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
        try:
            commit = None if source.is_dir() else self._commit()
            options: dict[str, Any] = {"revision": commit, "trust_remote_code": False}
            config = AutoConfig.from_pretrained(name, **options)
            if config.is_encoder_decoder:
                raise UserError(f"{name} is an encoder-decoder. Choose a causal language model.")
            tokenizer = AutoTokenizer.from_pretrained(name, **options)
            read: Any = partial(AutoModelForCausalLM.from_pretrained, name, **options)
            network, loaded = read(dtype=dtype, device_map={"": device}, output_loading_info=True)
        except (OSError, ValueError, hub.EntryNotFoundError, SafetensorError) as error:
            raise UserError(self._explain(error)) from error
        if loaded["missing_keys"]:
            raise UserError(
                f"{name} has no weights for {min(loaded['missing_keys'])}, which would be random. "
                "Choose a checkpoint of a causal language model."
            )

        fuse_gelu(network)
        if network.dtype != torch.float32:
            exact = network
            if config.dtype in (None, torch.float32):  # loading has rounded these weights
                exact = read(dtype="auto")
            centre_output_head(
                network.get_output_embeddings(), exact.get_output_embeddings().weight
            )
        if device.type == "cpu" and self.cpu_kernels:
            hardware.reuse_freed_memory()
        return LanguageModel(
            network,
            tokenizer,
            revision=commit,
            use_tree=self.scorer == "tree",
            batch_nodes=self.batch_nodes,
            cpu_kernels=self.cpu_kernels,
        )

    def _commit(self) -> str:
        """The commit that the revision names now. The hub's cache calls its folder after it."""
        return Path(hf_hub_download(self.name, "config.json", revision=self.revision)).parent.name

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
