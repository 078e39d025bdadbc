"""A model's settings, and loading it from the Hugging Face hub or a folder."""

import logging
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache, partial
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
    PreTrainedTokenizerBase,
)

from ife.backends import memory
from ife.backends.hf import adapters, devices, precision, refusals
from ife.backends.hf.checkpoint import ADAPTER_CONFIG, TOKENIZER_CONFIG, Checkpoint
from ife.backends.hf.encoding import Encoder
from ife.backends.hf.kernels import fuse_gelu
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import count_layers
from ife.backends.hf.placement import (
    Place,
    Placement,
    checked_caps,
    fetch_again_for_gradients,
)
from ife.backends.hf.precision import centre_output_head
from ife.backends.hf.refusals import explain_load_error
from ife.backends.model import Pinned
from ife.records import Need, Notes, Request, Unit, UserError, as_one_text

log = logging.getLogger(__name__)

_DTYPES = ("float32", "bfloat16", "float16")
_WITHOUT = {Need.ALL_WEIGHTS: "mode.update=lora", Need.GRADIENTS: "study.gradient_norms=false"}
_COPIES_IN_FULL_UPDATES = 5  # the weights, their originals, gradients and Adam's two moments


class LocalModel(BaseModel, extra="forbid", strict=True, frozen=True):
    name: str = Field(min_length=1)
    revision: str | None
    dtype: Literal["auto", "float32", "bfloat16", "float16"]
    quantization: Literal["8bit", "4bit"] | None
    chat_template: bool
    start_token: str | int | None
    device: str
    device_map: Literal["auto"] | None
    max_memory: Annotated[dict[Place, int | str], AfterValidator(checked_caps)] | None
    offload_dir: Path | None = Field(strict=False)
    scorer: Literal["tree", "plain"]
    batch_nodes: int | None = Field(ge=1)
    cpu_kernels: bool

    copies_share_work: ClassVar[bool] = True
    _pinned: list[Checkpoint] = []
    _tokenizers: list[PreTrainedTokenizerBase] = []  # one, once it is read

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.offload_dir and not self.device_map:
            raise ValueError("offload_dir needs model.device_map=auto")
        if self.offload_dir and self.quantization:
            raise ValueError("quantized weights cannot be offloaded; unset one of the two")
        if self.chat_template and self.start_token is not None:
            raise ValueError("a chat template brings its own start; unset model.start_token")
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
            parts, config = self._find()
            parts = [part.hashed(notes) for part in parts]
        pinned = self.model_copy(update={"dtype": self._dtype(need, config)}, deep=True)
        pinned._pinned[:], pinned._tokenizers[:] = parts, []
        identity = {"weights": "+".join(part.identity for part in parts)}
        identity |= pinned.model_dump(include={"dtype", "quantization", "chat_template", "scorer"})

        @cache
        def encoder() -> Encoder:
            with self._explaining_errors():
                return Encoder(pinned._tokenizer(parts), None, self.chat_template, self.start_token)

        def require_spelling(units: Iterable[Unit]) -> None:
            texts = sorted({t for u in units for t in (as_one_text(u.prime), *u.targets) if t})
            if not notes.recall(subject := ["spells", identity, texts]):
                encoder().longest(map(Request, texts))
                notes.note(subject, True)

        # With the notes, a repeated job reads no tokenizer.
        subject = ["start", identity["weights"], self.chat_template, self.start_token]
        if (start := notes.recall(subject)) is None:
            start = {} if encoder().has_usual_start else {"start": encoder().start}
            notes.note(subject, start)
        return Pinned(pinned, identity | start, count_layers(config), require_spelling)

    def load(self, need: Need = Need.SCORES) -> LanguageModel:
        self.check(need)
        device = devices.choose_device(self.device)
        placement = Placement(
            device, bool(self.device_map), self.max_memory or {}, self.offload_dir
        )
        if not self._spills(need):
            placement = placement.without_spilling()
        with self._explaining_errors():
            parts, config = self._find()
            dtype = self._dtype(need, config)
            parameters = self._require_room(config, dtype, need, placement)
            tokenizer = self._tokenizer(parts)
            network = self._read_network(parts, config, dtype, placement)

        source, commit = parts[-1].source, parts[-1].commit
        if need >= Need.GRADIENTS and devices.is_offloaded(network):
            raise UserError(f"{source} does not fit on the GPUs. Use {_WITHOUT[need]}.")
        places = " and ".join(map(str, devices.working_devices(network)))
        log.info("%s runs on %s in %s.", source, places, dtype)
        cpu_kernels = (
            device.type == "cpu" and self.cpu_kernels and not devices.is_offloaded(network)
        )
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
            start_token=self.start_token,
            guards=[part.require_unchanged for part in parts],
        )

    @contextmanager
    def _explaining_errors(self, base: tuple[str, str | None] | None = None) -> Iterator[None]:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # a damaged checkpoint can raise anything
            if isinstance(error, UserError) or memory.is_out_of_memory(error):
                raise
            whose = f"The adapter {self.name} needs its base. " if base else ""
            reason = explain_load_error(error, *base or (self.name, self.revision))
            raise UserError(whose + reason) from error

    def _find(self) -> tuple[list[Checkpoint], PreTrainedConfig]:
        """The model's checkpoint, and then any adapter's."""
        parts = [part.found_again() for part in self._pinned]
        if not parts:
            parts = [own := Checkpoint.find(self.name, self.revision)]
            if own.has(ADAPTER_CONFIG):
                with self._explaining_errors(base := adapters.base_of(own)):
                    parts.insert(0, Checkpoint.find(*base))
                if base[0] != own.source and parts[0].has(ADAPTER_CONFIG):
                    raise UserError(
                        f"The base of {self.name} is an adapter too. Save that one merged, with "
                        "merge_and_unload()."
                    )
        config = AutoConfig.from_pretrained(parts[0].source, **parts[0].options)
        refusals.require_causal_kind(parts[0].source, config)
        return parts, config

    def _tokenizer(self, parts: list[Checkpoint]) -> PreTrainedTokenizerBase:
        """An adapter may bring its own."""
        if not (self._pinned and self._tokenizers):
            owner = parts[-1] if parts[1:] and parts[-1].has(TOKENIZER_CONFIG) else parts[0]
            tokenizer = AutoTokenizer.from_pretrained(owner.source, **owner.options)
            refusals.require_vocabulary(owner.source, tokenizer)
            self._tokenizers[:] = [tokenizer]
        return self._tokenizers[0]

    def _dtype(self, need: Need, config: PreTrainedConfig) -> str:
        if self.dtype != "auto":
            return self.dtype
        if need is Need.ALL_WEIGHTS or devices.choose_device(self.device).type == "cpu":
            return "float32"
        saved = str(config.dtype).removeprefix("torch.")
        return saved if saved in _DTYPES else "float32"

    def _spills(self, need: Need) -> bool:
        """Whether its weights can wait in the host's memory or on a disk."""
        return need is not Need.ALL_WEIGHTS and not self.quantization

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
        if self.quantization and placement.is_split:
            needed /= precision.USABLE_SHARE_IN_A_SPLIT
        placement.require_room(name, int(needed), self._spills(need), savings)
        return count

    def _read_network(
        self, parts: list[Checkpoint], config: PreTrainedConfig, dtype: str, placement: Placement
    ) -> PreTrainedModel:
        base, *adapter = parts
        # transformers would ask the hub for an adapter, attach it, and not report missing weights.
        nowhere = {"subfolder": "no adapter", "local_files_only": True}
        read: Any = partial(
            AutoModelForCausalLM.from_pretrained,
            base.source,
            **base.options,
            adapter_kwargs=nowhere,
        )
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
        refusals.require_all_weights(base.source, report)
        precision.keep_trainable(network)
        if adapter:
            network = adapters.with_adapter(network, *adapter)
        fuse_gelu(network)
        head = network.get_output_embeddings()
        if dtype != "float32" and type(head) is torch.nn.Linear:
            was_rounded = config.dtype in (None, torch.float32) and not adapter
            exact = read(dtype="auto") if was_rounded else network
            centre_output_head(head, exact.get_output_embeddings())
        if devices.is_offloaded(network):
            fetch_again_for_gradients(network)
        return cast(PreTrainedModel, network)
