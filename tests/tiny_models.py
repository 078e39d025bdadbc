"""Small random models, with a tokenizer of Llama 2's kind: a space marker, bytes, and BOS."""

import json
from functools import cache

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, LlamaTokenizer

from tests.settings import generated_corpus

CONTEXT_LENGTH = 128
_SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
_LLAMA = _SIZE | {"intermediate_size": 64, "num_key_value_heads": 2}
ARCHITECTURES = {
    "gpt2": _SIZE,
    "llama": _LLAMA,
    "gpt_neox": _SIZE | {"intermediate_size": 64},
    "opt": _SIZE | {"ffn_dim": 64, "word_embed_proj_dim": 32, "init_std": 0.2},
    "qwen3": _LLAMA | {"head_dim": 8},
    "gemma2": _LLAMA
    | {"head_dim": 8, "final_logit_softcapping": 2.0, "attn_logit_softcapping": 0.1},
    "granite": _LLAMA | {"logits_scaling": 4.0},
    "mixtral": _LLAMA | {"num_local_experts": 4},
    "mistral": _LLAMA | {"sliding_window": 12},
    "gpt_oss": _LLAMA | {"head_dim": 8, "num_local_experts": 4},
    "cohere": _LLAMA | {"logit_scale": 0.5},
    "bloom": _SIZE,
    "mpt": _SIZE | {"max_seq_len": CONTEXT_LENGTH},
    "falcon": _SIZE | {"alibi": True},
    "gpt_neo": _SIZE
    | {"attention_types": [[["global", "local"], 1]], "window_size": 6, "num_layers": 2},
    "rwkv": {"hidden_size": 32, "num_hidden_layers": 2},
    "jamba": _LLAMA
    | {
        "attn_layer_period": 2,
        "attn_layer_offset": 1,
        "num_experts": 2,
        "use_mamba_kernels": False,
    },
    "lfm2": _LLAMA | {"layer_types": ["conv", "full_attention"]},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
    "gemma3_text": _LLAMA | {"head_dim": 8, "use_bidirectional_attention": True},
}


@cache
def llama_tokenizer():
    items = generated_corpus(targets_per_verb=4, primes_per_verb=2).build().items
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    reserved = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=reserved, show_progress=False)
    learner.train_from_iterator((s for item in items for s in item.target.sentences), trainer)
    learnt = json.loads(learner.to_str())["model"]
    merges = list(map(tuple, learnt["merges"]))
    return LlamaTokenizer(vocab=learnt["vocab"], merges=merges, add_bos_token=True)


def save_tiny_model(architecture, folder):
    tokenizer = llama_tokenizer()
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=CONTEXT_LENGTH,
        initializer_range=0.2,  # large enough for the context to matter
        bos_token_id=1,
        eos_token_id=2,
        **ARCHITECTURES[architecture],
    )
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
