"""A transformers or peft model that its user holds, and may be training.

ife never runs or changes it. Each call works on a copy of its modules as they are at that moment,
which shares their weights unless it has to change them.
"""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from types import MethodType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
lazy from peft.tuners.tuners_utils import BaseTunerLayer
lazy from peft.utils.other import AuxiliaryTrainingWrapper

from ife.backends import memory
from ife.backends.hf import devices, refusals
from ife.backends.hf.encoding import Encoded
from ife.backends.hf.kernels import fuse_gelu, linear_layers
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import count_layers
from ife.backends.hf.precision import centre_output_head, keep_trainable
from ife.backends.hf.settings import LocalModel
from ife.backends.model import Pinned
from ife.backends.tree.plain import PlainScorer
from ife.backends.tree.rounding import Rounding, largest_gap
from ife.backends.tree.scorer import score_now
from ife.records import Need, Notes, UserError, gist

_SAVE_IT = "Save it with save_pretrained, and load its folder."


@dataclass(frozen=True)
class InMemoryModel:
    settings: LocalModel
    network: nn.Module = field(repr=False)
    tokenizer: PreTrainedTokenizerBase = field(repr=False)

    copies_share_work: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.settings.name

    def check(self, need: Need) -> None:
        self.settings.check(need)
        if need >= Need.GRADIENTS and getattr(unwrapped(self.network), "hf_quantizer", None):
            raise UserError(f"{self.name} is quantized, so its own weights cannot be trained.")

    def pin(self, need: Need, notes: Notes) -> Pinned:
        """The weights' sums tell checkpoints apart on a dashboard. They are no key for a store."""
        network = unwrapped(self.network)
        sums = [float(weight.detach().sum(dtype=torch.float32)) for weight in network.parameters()]
        weights = f"in memory, sha256:{sha256(repr(sums).encode()).hexdigest()}"
        return Pinned(self, {"weights": weights}, count_layers(network.config))

    def load(self, need: Need) -> LanguageModel:
        settings, original = self.settings, unwrapped(self.network)
        asked = "float32" if need is Need.ALL_WEIGHTS else settings.dtype
        # RWKV rescales its weights in place when it turns from training to evaluation.
        is_rescaled = any(hasattr(module, "layers_are_rescaled") for module in original.modules())
        network = _copy_of(
            original, getattr(torch, asked, None), need is Need.ALL_WEIGHTS or is_rescaled
        )
        keep_trainable(network.eval())  # the copy shares its quantized weights
        replaced = [module for module in network.modules() if "forward" in vars(module)]
        foreign = [module for module in replaced if not _runs_on_itself(module)]
        if need >= Need.ADAPTER and foreign:
            raise UserError(
                f"A forward of {self.name} has been replaced, so training would reach your own "
                "weights. Use a forward hook in its place."
            )
        _settle_adapters(network, merge=need >= Need.ADAPTER)
        fuse_gelu(network)
        head, exact = network.get_output_embeddings(), original.get_output_embeddings()
        if type(head) is nn.Linear and head.weight.itemsize == 2 and head not in foreign:
            centre_output_head(head, exact if type(exact) is nn.Linear else head)
        cpu_kernels = settings.cpu_kernels and not {*replaced} & {*linear_layers(network).values()}
        if cpu_kernels and network.device.type == "cpu":
            memory.reuse_freed_memory()
        return LanguageModel(
            network,
            self.tokenizer,
            provenance={"name": self.name, "revision": None, "parameters": network.num_parameters()}
            | {"layers": count_layers(network.config)}
            | settings.model_dump(include={"quantization", "chat_template"}),
            use_tree=settings.scorer == "tree",
            cpu_kernels=cpu_kernels,
            **settings.model_dump(include={"batch_nodes", "chat_template", "start_token"}),
        )


@contextmanager
def apart_from_training() -> Iterator[None]:
    """A training loop may have switched gradients off, or 16-bit arithmetic on."""
    kinds = [kind for kind in ("cpu", "cuda", "mps") if torch.is_autocast_enabled(kind)]
    try:
        for kind in kinds:
            torch.set_autocast_enabled(kind, False)
        with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
            yield
    finally:
        for kind in kinds:
            torch.set_autocast_enabled(kind, True)


def unwrapped(network: Any) -> PreTrainedModel:
    """What peft, torch.compile or DataParallel holds. peft's adapters lie within its layers."""
    if isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(network.module)
    if isinstance(network, nn.Module) and hasattr(network, "_orig_mod"):
        return unwrapped(network._orig_mod)
    if hasattr(type(network), "get_base_model"):
        for config in network.peft_config.values():
            needs_peft = config.peft_type in ("XLORA", "POLY") or config.is_prompt_learning
            if needs_peft or getattr(config, "alora_invocation_tokens", None):
                raise UserError(
                    "This adapter does more than change weights. Choose one such as LoRA."
                )
        return unwrapped(network.get_base_model())
    if not isinstance(network, PreTrainedModel):
        raise UserError(
            f"Cannot load a {type(network).__name__}. Give a model's name or folder, or a "
            "transformers or peft model."
        )
    kind = type(network).__name__
    refusals.require_causal_kind(kind, network.config)
    if network.get_output_embeddings() is None:
        raise UserError(f"{kind} predicts no text. Load it with AutoModelForCausalLM.")
    for weight in network.parameters():
        if weight.is_meta or (type(weight) is not nn.Parameter and weight.requires_grad):
            raise UserError(f"The weights of this {kind} are offloaded or sharded. {_SAVE_IT}")
    return network


def _copy_of(network: PreTrainedModel, dtype: torch.dtype | None, copy_weights: bool) -> Any:
    """`deepcopy` would also copy all that a hook belongs to, such as the user's trainer."""
    own = set(map(id, network.modules()))
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if id(value) in copies:
            return copies[id(value)]
        if id(value) in own:
            module = copies[id(value)] = object.__new__(type(value))
            parts = {name: v for name, v in vars(value).items() if name != "_compiled_call_impl"}
            if "_original_forward" in parts:  # accelerate's mixed precision wraps it
                parts["forward"] = parts.pop("_original_forward")
            vars(module).update({name: copied(part) for name, part in parts.items()})
            return module
        if type(value) is nn.Parameter:
            wanted = dtype if dtype and value.is_floating_point() else value.dtype
            # Unlike `detach`, `data` has its own version, which peft raises as it runs experts.
            weight = nn.Parameter(value.data.to(wanted, copy=copy_weights), False)
            return copies.setdefault(id(value), weight)
        if type(value) is Tensor:
            return copies.setdefault(id(value), value.detach().clone())
        if isinstance(value, PreTrainedConfig):
            return deepcopy(value, copies)
        if isinstance(value, MethodType) and id(value.__self__) in own:
            return MethodType(value.__func__, copied(value.__self__))
        if type(value) is partial:
            bound = partial(copied(value.func), *map(copied, value.args), **value.keywords)
            vars(bound).update(copied(vars(value)))  # the signature, where accelerate wraps one
            return bound
        if type(value) in (dict, OrderedDict):
            return type(value)((key, copied(inner)) for key, inner in value.items())
        return type(value)(map(copied, value)) if type(value) in (list, set, tuple) else value

    return copied(network)


def _runs_on_itself(module: nn.Module) -> bool:
    forward: Any = module.forward
    return module in (getattr(forward, "__self__", None), *getattr(forward, "args", ())[:1])


def _settle_adapters(network: PreTrainedModel, merge: bool) -> None:
    """Training starts from the model with its adapters merged, as it does from their folder."""
    if not hasattr(network, "peft_config"):
        return
    modules: dict[str, Any] = dict(network.named_modules())
    layers = {name: m for name, m in modules.items() if isinstance(m, BaseTunerLayer)}
    merge = merge and not getattr(network, "hf_quantizer", None)  # it would round them away
    for layer in layers.values():
        if merge or (layer.merged and layer.disable_adapters):  # such a layer unmerges as it runs
            base = layer.get_base_layer()
            for name, weight in list(base.named_parameters(recurse=False)):
                setattr(base, name, nn.Parameter(weight.clone(), False))
    if not merge:
        return
    plain, text = PlainScorer(network, devices.input_device(network)), [Encoded([*range(9, 25)], 1)]
    expected = score_now(plain, text)
    try:
        for name, module in reversed(modules.items()):  # inner ones first
            if name in layers:
                if not (module.disable_adapters or module.merged):
                    module.merge()
                network.set_submodule(name, module.get_base_layer())
            elif isinstance(module, AuxiliaryTrainingWrapper):
                is_on = not module.disable_adapters and module.active_adapters
                kept = (
                    module.unload_and_optionally_merge_module(True, False, None)
                    if is_on
                    else module.original_module
                )
                network.set_submodule(name, kept)
    except (AttributeError, LookupError, NotImplementedError, ValueError) as error:
        raise UserError(
            f"Cannot merge the adapter to train on it: {gist(error)}. {_SAVE_IT}"
        ) from error
    del network.peft_config
    if not Rounding(network, plain).explains(largest_gap(expected, score_now(plain, text)), text):
        raise UserError(f"The adapter scores differently once it is merged. {_SAVE_IT}")
