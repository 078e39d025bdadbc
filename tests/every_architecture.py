"""Tries a small random model of every causal architecture: python -m tests.every_architecture

It takes some minutes, so it is not part of the test command. It fails if any model scores wrongly.
"""

import logging
import sys
import warnings
from collections import defaultdict
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ife.backends.tree.check import FASTEST_FIRST
from ife.backends.tree.plain import PlainScorer
from ife.records import UserError
from tests.settings import local_model
from tests.test_scoring import REQUESTS, slow_sums, sums
from tests.tiny_models import llama_tokenizer

WAYS = [way.__name__ for way in (*FASTEST_FIRST, PlainScorer)]
SMALL = {
    64: "hidden_size intermediate_size moe_intermediate_size ffn_dim d_model dff ffn_hidden_size "
    "word_embed_proj_dim shared_expert_intermediate_size shared_intermediate_size lru_width "
    "intermediate_size_mlp decoder_ffn_dim attention_hidden_size expert_ffn_hidden_size",
    16: "head_dim kv_lora_rank q_lora_rank v_head_dim rotary_dim kv_channels "
    "mamba_chunk_size chunk_size mamba_d_state ssm_state_size state_size",
    8: "qk_rope_head_dim qk_nope_head_dim",
    4: "num_hidden_layers num_attention_heads num_key_value_heads num_local_experts num_experts "
    "n_routed_experts depth",
    2: "num_experts_per_tok attn_layer_period layer_group_size",
    1: "n_group topk_group bos_token_id first_k_dense_replace attn_layer_offset",
    0: "pad_token_id",
    600: "vocab_size vocab_size_per_layer_input",
    0.1: "initializer_range",
}


def small_settings(usual):
    sizes = {name: size for size, names in SMALL.items() for name in names.split()}
    settings = {
        name: size
        for name, size in sizes.items()
        if hasattr(usual, name) and not isinstance(getattr(type(usual), name, None), property)
    }
    for name in usual.sub_configs:
        if part := getattr(usual, name, None):
            settings[name] = {"model_type": part.model_type} | small_settings(part)
    return settings


def shrink(kind, folder):
    config = AutoConfig.for_model(kind, **small_settings(AutoConfig.for_model(kind)))
    with torch.device("meta"):
        if AutoModelForCausalLM.from_config(config).num_parameters() > 5e7:
            raise MemoryError
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    llama_tokenizer().save_pretrained(folder)


def way_of(model):
    return type(model._scorer.current).__name__


def outcome(kind, folder):
    requests = REQUESTS[:8]
    try:
        shrink(kind, folder)
        expected = slow_sums(folder, requests)
    except Exception:
        return "could not be made small"
    try:
        model = local_model(name=folder, device="cpu").load()
        error = np.abs(np.subtract(sums(model, requests), expected)).max()
    except UserError:
        return "refused"
    except Exception as crash:
        return f"WRONG: {crash!r}"
    path = way_of(model)
    try:  # in 16 bits the check is looser, and must still make the same choice
        model = local_model(name=folder, device="cpu", dtype="bfloat16", cpu_kernels=False).load()
        sums(model, requests)
        if (other := way_of(model)) != path:
            is_faster = WAYS.index(other) < WAYS.index(path)
            path += f", {'WRONG' if is_faster else 'but'} {other} in 16 bits"
    except (UserError, RuntimeError) as failure:  # transformers' own xLSTM mixes its types
        path += f", but in 16 bits: {failure}"
    return path if error < 1e-3 else f"WRONG by {error:.2g}"


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    kinds = defaultdict(list)
    for kind in sys.argv[1:] or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        with TemporaryDirectory() as folder:
            kinds[outcome(kind, folder)].append(kind)
    for result, names in sorted(kinds.items()):
        print(f"{result} ({len(names)}): {' '.join(names)}")
    sys.exit(any("WRONG" in result for result in kinds))
