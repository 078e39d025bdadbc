"""A model's settings, and loading it from the Hugging Face hub or a folder."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import torch
import transformers
from pydantic import AfterValidator, BaseModel, Field, model_validator
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
)

from ife.backends import memory
from ife.backends.hf import checkpoint, devices, precision, refusals
from ife.backends.hf.kernels import fuse_gelu
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import count_layers
from ife.backends.hf.placement import (
    Place,
    Placement,
    checked_caps,
    fetch_again_for_gradients,
    is_offloaded,
)
from ife.backends.hf.precision import centre_output_head
from ife.backends.hf.refusals import explain_load_error
from ife.backends.model import Pinned
from ife.records import Need, Notes, UserError

_DTYPES = ("float32", "bfloat16", "float16")
_WITHOUT = {Need.ALL_WEIGHTS: "mode.update=lora", Need.GRADIENTS: "study.gradient_norms=false"}
_COPIES_IN_FULL_UPDATES = 5  # the weights, their originals, gradients and Adam's two moments


class LocalModel(BaseModel, extra="forbid", strict=True, frozen=True):
    name: str = Field(min_length=1)
    revision: str | None
    dtype: Literal["auto", "float32", "bfloat16", "float16"]
    quantization: Literal["8bit", "4bit"] | None
    chat_template: bool
    device: str
    device_map: Literal["auto"] | None
    max_memory: Annotated[dict[Place, int | str], AfterValidator(checked_caps)] | None
    offload_dir: Path | None = Field(strict=False)
    scorer: Literal["tree", "plain"]
    batch_nodes: int | None = Field(ge=1)
    cpu_kernels: bool

    copies_share_work: ClassVar[bool] = True
    _pinned: list[checkpoint.FolderContent] = []

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.offload_dir and not self.device_map:
            raise ValueError("offload_dir needs model.device_map=auto")
        if self.offload_dir and self.quantization:
            raise ValueError("quantized weights cannot be offloaded; unset one of the two")
        if self.quantization and not find_spec("bitsandbytes"):
            raise ValueError("quantization needs bitsandbytes; install ife's extra 'quantize'")
        return self

    def check(self, need: Need) -> None:
        if need is Need.ALL_WEIGHTS and self.dtype not in ("auto", "float32"):
            raise UserError(
                f"Full updates are lost to rounding in {self.dtype}. "
                "Use model.dtype=float32, or mode.update=lora."
            )
        if need >= Need.GRADIENTS and (self.quantization or self.offload_dir):
            raise UserError(
                f"Quantized or offloaded weights cannot be trained. Use {_WITHOUT[need]}."
            )

    def pin(self, need: Need, notes: Notes) -> Pinned:
        with self._explaining_errors():
            source, commit, config = self._find()
            dtype = self._dtype(need, config)
            pinned = self.model_copy(update={"revision": commit, "dtype": dtype}, deep=True)
            if commit:
                weights = f"{source}@{commit}"
            else:
                content = checkpoint.FolderContent.of(Path(source), notes)
                pinned._pinned[:] = [content]
                weights = f"sha256:{content.digest}"
        settings = pinned.model_dump(include={"dtype", "quantization", "chat_template", "scorer"})
        return Pinned(pinned, {"weights": weights, **settings}, count_layers(config))

    def load(self, need: Need = Need.SCORES) -> LanguageModel:
        self.check(need)
        device = devices.choose_device(self.device)
        placement = Placement(
            device, bool(self.device_map), self.max_memory or {}, self.offload_dir
        )
        with self._explaining_errors():
            source, commit, config = self._find()
            dtype = self._dtype(need, config)
            parameters = self._require_room(config, dtype, need, placement)
            options: dict[str, Any] = {"revision": commit, "trust_remote_code": False}
            tokenizer = AutoTokenizer.from_pretrained(source, **options)
            refusals.require_vocabulary(source, tokenizer)
            read = partial(AutoModelForCausalLM.from_pretrained, source, **options)
            network = self._read_network(read, config, dtype, placement)

        if need >= Need.GRADIENTS and is_offloaded(network):
            raise UserError(f"{source} does not fit on the GPUs. Use {_WITHOUT[need]}.")
        cpu_kernels = device.type == "cpu" and self.cpu_kernels and not is_offloaded(network)
        if cpu_kernels:
            memory.reuse_freed_memory()
        return LanguageModel(
            network,
            tokenizer,
            provenance={"name": source, "revision": commit, "parameters": parameters}
            | {"layers": count_layers(config)}
            | self.model_dump(include={"quantization", "chat_template"}),
            use_tree=self.scorer == "tree",
            batch_nodes=self.batch_nodes,
            cpu_kernels=cpu_kernels,
            chat_template=self.chat_template,
            guards=[content.guard() for content in self._pinned],
        )

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # a damaged checkpoint can raise anything
            if isinstance(error, UserError) or memory.is_out_of_memory(error):
                raise
            raise UserError(explain_load_error(error, self.name, self.revision)) from error

    def _find(self) -> tuple[str, str | None, PreTrainedConfig]:
        source, commit = checkpoint.locate(self.name, self.revision)
        config = AutoConfig.from_pretrained(source, revision=commit, trust_remote_code=False)
        refusals.require_causal_kind(source, config)
        return source, commit, config

    def _dtype(self, need: Need, config: PreTrainedConfig) -> str:
        if self.dtype != "auto":
            return self.dtype
        if need is Need.ALL_WEIGHTS or devices.choose_device(self.device).type == "cpu":
            return "float32"
        saved = str(config.dtype).removeprefix("torch.")
        return saved if saved in _DTYPES else "float32"

    def _require_room(
        self, config: PreTrainedConfig, dtype: str, need: Need, placement: Placement
    ) -> int:
        """Returns the number of parameters."""
        with torch.device("meta"):
            outline = AutoModelForCausalLM.from_config(deepcopy(config))
        count: int = outline.num_parameters()
        if hasattr(config, "quantization_config"):  # its size is the checkpoint's own affair
            return count
        width = 4 if dtype == "float32" else 2
        needed = float(count * width)
        savings = ["model.dtype=bfloat16"] if width == 4 else []
        if self.quantization:
            needed -= precision.bytes_saved(outline, self.quantization, width)
        if self.quantization != "4bit":
            savings.append("model.quantization=4bit")
        name = self.name
        if need is Need.ALL_WEIGHTS:
            name, savings = f"Training all of {name}", ["mode.update=lora"]
            needed *= _COPIES_IN_FULL_UPDATES
        spills = need is not Need.ALL_WEIGHTS and not self.quantization
        if self.quantization and self.device_map:
            needed /= precision.USABLE_SHARE_IN_A_SPLIT
        placement.require_room(name, int(needed), spills, savings)
        return count

    def _read_network(
        self, read: Any, config: PreTrainedConfig, dtype: str, placement: Placement
    ) -> PreTrainedModel:
        options = placement.options()
        if self.quantization:
            options["quantization_config"] = precision.quantization_config(self.quantization, dtype)
        if self.offload_dir:  # a folder of its own, or jobs would read each other's weights
            self.offload_dir.expanduser().mkdir(parents=True, exist_ok=True)
            options["offload_folder"] = mkdtemp(dir=self.offload_dir.expanduser())
        network, report = read(
            dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
        if self.offload_dir:
            weakref.finalize(network, rmtree, options["offload_folder"], ignore_errors=True)
        refusals.require_all_weights(self.name, report)
        fuse_gelu(network)
        precision.keep_trainable(network)
        head = network.get_output_embeddings()
        if dtype != "float32" and type(head) is torch.nn.Linear:
            was_rounded = config.dtype in (None, torch.float32)
            exact = read(dtype="auto") if was_rounded else network
            centre_output_head(head, exact.get_output_embeddings())
        if is_offloaded(network):
            fetch_again_for_gradients(network)
        return cast(PreTrainedModel, network)
