"""The method done the obvious way, with transformers and peft alone and none of ife's code."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer


class SlowModel:
    def __init__(self, name):
        self.network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
        self.tokenizer = AutoTokenizer.from_pretrained(name)

    def tokens(self, text):
        return [self.tokenizer.bos_token_id, *self.tokenizer.encode(text, add_special_tokens=False)]

    def loss(self, text):
        tokens = torch.tensor([self.tokens(text)])
        return self.network(input_ids=tokens, labels=tokens, use_cache=False).loss

    @torch.no_grad()
    def logp(self, text, context=""):
        tokens = self.tokens(f"{context} {text}" if context else text)
        logits = self.network(input_ids=torch.tensor([tokens]), use_cache=False).logits[0]
        logps = logits.double().log_softmax(-1)
        start = len(self.tokens(context))
        return sum(logps[index - 1, tokens[index]].item() for index in range(start, len(tokens)))

    def add_lora(self, seed=0, rank=8, alpha=16):
        torch.manual_seed(seed)
        has_experts = self.network.config.model_type == "mixtral"
        layers = ["q_proj", "k_proj", "v_proj", "o_proj"] if has_experts else "all-linear"
        config = LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers)
        self.network = get_peft_model(self.network, config).eval()

    def train(self, prime, algorithm, lr, steps=10, filler=(), power=1):
        optimizer = algorithm([w for w in self.network.parameters() if w.requires_grad], lr=lr)
        counts = [len(self.tokens(paragraph)) - 1 for paragraph in filler]
        start = None
        for _ in range(steps):
            loss = self.loss(prime)
            if filler:
                now = sum(self.loss(p) * n for p, n in zip(filler, counts, strict=True)) / sum(
                    counts
                )
                start = now.detach() if start is None else start
                loss = loss + 0.8 * (now - start) ** power
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    def block(self, layer):
        base = self.network.base_model
        return (base.h if hasattr(base, "h") else base.layers)[layer - 1]

    @torch.no_grad()
    def states(self, text, layer):
        """Not for the last layer, to which transformers applies the final norm."""
        output = self.network(torch.tensor([self.tokens(text)]), output_hidden_states=True)
        return output.hidden_states[layer][0]

    def logp_with_vector(self, text, vector, layer, places):
        def add(_, __, state):
            state[0, places] += vector

        with self.block(layer).register_forward_hook(add):
            return self.logp(text)
