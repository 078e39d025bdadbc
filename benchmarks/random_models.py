"""Models with random weights, and a tokenizer that is learnt from the default corpus."""

from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from benchmarks.settings import settings

_START = "<s>"
_GPT2 = {"hidden_size": 768, "num_hidden_layers": 12, "vocab_size": 50257}
_GPT2 |= {"tie_word_embeddings": True}
_GATED = _GPT2 | {"num_attention_heads": 12, "num_key_value_heads": 12, "intermediate_size": 2048}
_TINY = {"hidden_size": 32, "num_hidden_layers": 2, "intermediate_size": 64, "vocab_size": 1000}
SHAPES: dict[str, tuple[str, dict[str, Any]]] = {
    "alibi": ("bloom", _GPT2 | {"num_attention_heads": 12}),
    "window": ("mistral", _GATED | {"sliding_window": 8}),  # shorter than any trial
    "sinks": (
        "gpt_oss",
        _GATED | {"head_dim": 64, "num_local_experts": 2, "num_experts_per_tok": 1},
    ),
    "state-space": ("mamba", _GPT2 | {"num_hidden_layers": 24}),
    "hybrid": (
        "jamba",
        _GATED
        | {"num_hidden_layers": 10, "attn_layer_period": 2, "attn_layer_offset": 1}
        | {"num_experts": 1, "num_experts_per_tok": 1, "use_mamba_kernels": False},
    ),
    "llama-2-7b": (
        "llama",
        {"hidden_size": 4096, "num_hidden_layers": 32, "intermediate_size": 11008}
        | {"num_attention_heads": 32, "vocab_size": 32000, "max_position_embeddings": 4096},
    ),
    "tiny": ("llama", _TINY | {"num_attention_heads": 4, "initializer_range": 0.1}),
}


def save_random_model(
    shape: str, folder: Path, device: str = "cpu", dtype: str = "float32", layers: int | None = None
) -> str:
    """Returns the name by which it is loaded."""
    architecture, sizes = SHAPES[shape]
    sizes = sizes | ({"num_hidden_layers": layers} if layers else {})
    config = AutoConfig.for_model(
        architecture, **sizes, bos_token_id=0, eos_token_id=0, pad_token_id=None
    )
    torch.manual_seed(0)
    with torch.device(device):
        AutoModelForCausalLM.from_config(config, dtype=dtype).save_pretrained(folder)
    _tokenizer(config.vocab_size).save_pretrained(folder)
    return str(folder)


def _tokenizer(size: int) -> PreTrainedTokenizerFast:
    """Each of the corpus's words becomes one token, if there is room."""
    corpus = settings("corpus/pronoun", targets_per_verb=10).build()
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[_START],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    sentences = [*corpus.exposures, *corpus.target_regions]
    tokenizer.train_from_iterator([f"{each} {each}" for each in sentences], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token=_START, eos_token=_START)
