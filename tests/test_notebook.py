"""A model that is already in memory, pairs by word and token, and wrong arguments."""

import copy
from collections import OrderedDict

import numpy as np
import pandas as pd
import pytest
import torch
from accelerate import dispatch_model
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from transformers import AutoModel, AutoModelForCausalLM, BitsAndBytesConfig

import ife
from ife.runs.labels import settings_of
from tests.slow_reference import SlowModel

PAIRS = [("A chef gave me a cup.", "The pilot sent her the map."), ("", "It fell.")]
STIMULI = """prime_verb,prime_DO,prime_PD,target_verb,target_DO,target_PD
give,A chef gave me a cup.,A chef gave a cup to me.,send,We sent her a map.,We sent a map to her.
sell,A man sold us a hat.,A man sold a hat to us.,send,We sent her a map.,We sent a map to her.
"""
LORA, FULL = ({"name": "finetune", "update": update, "steps": 2} for update in ("lora", "full"))


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("ife.report.findings.Findings.write", lambda *_: None)


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "own.csv").write_text(STIMULI)
    return {"name": "file", "path": tmp_path / "own.csv"}


def state_of(value):
    """All that a model holds: every module's attributes, by identity and by content."""
    if isinstance(value, torch.nn.Module):
        return id(value), state_of(vars(value))
    if isinstance(value, torch.Tensor):
        content = value.detach().float().numpy().tobytes()
        gradient = state_of(value.grad) if value.is_leaf else None
        return id(value), value._version, value.dtype, value.requires_grad, content, gradient
    if type(value) in (dict, OrderedDict):
        return [(key, state_of(inner)) for key, inner in value.items()]
    if hasattr(value, "_attn_implementation"):
        return id(value), copy.deepcopy(vars(value))
    return id(value), copy.copy(value) if isinstance(value, list | set) else None


def in_training(folder, adapter=False):
    """As a loop leaves it between a backward pass and the optimizer's step."""
    slow = SlowModel(folder)
    if adapter:
        torch.manual_seed(1)
        config = LoraConfig(target_modules="all-linear", init_lora_weights=False, lora_dropout=0.5)
        slow.network = get_peft_model(slow.network, config)
    slow.network.train().enable_input_require_grads()
    slow.loss("A chef left.").backward()
    return slow


def expected(slow):
    slow = copy.deepcopy(slow)
    slow.network.eval()
    return pytest.approx([slow.logp(target, prime) for prime, target in PAIRS], abs=1e-3)


def logps(model):
    return ife.score_pairs(model, PAIRS)["logp"].tolist()


@pytest.mark.parametrize("adapter", [False, True], ids=["transformers", "peft"])
def test_every_mode_leaves_it_as_it_was_and_scores_as_its_folder_does(
    tiny, tmp_path, corpus, adapter
):
    slow = in_training(tiny("gpt2"), adapter)
    plain = copy.deepcopy(slow.network).merge_and_unload() if adapter else slow.network
    for part in (plain, slow.tokenizer):
        part.save_pretrained(tmp_path / "saved")
    saved = ife.load_model(tmp_path / "saved")
    before, random = state_of(slow.network), torch.get_rng_state()

    model = ife.load_model(slow.network, tokenizer=slow.tokenizer)
    vector = {"name": "vector", "position": 1}
    for mode, study in ((LORA, None), (FULL, None), (vector, {"gradient_norms": True})):
        job = corpus, mode, {"lr": 1e-3}, study
        with torch.inference_mode(), torch.autocast("cpu"):
            found = ife.run_experiment(model, *job, store=tmp_path / "store").trials
            assert torch.is_autocast_enabled("cpu")
        assert state_of(slow.network) == before
        wanted = ife.run_experiment(saved, *job, store=None).trials
        assert found["logp"].tolist() == pytest.approx(wanted["logp"].tolist(), abs=2e-3)
        assert (found["logp"] - found["logp_unprimed"]).abs().max() > 0.01
    with pytest.raises(ife.UserError, match=r"diverged|not finite"):
        ife.run_experiment(model, corpus, FULL, {"lr": 1e30})
    assert state_of(slow.network) == before
    assert torch.equal(torch.get_rng_state(), random)
    assert not (tmp_path / "store").exists()


def test_each_call_sees_the_model_as_it_is_then(tiny, corpus):
    slow = in_training(tiny(), adapter=True)
    model = ife.load_model(torch.nn.DataParallel(slow.network), tokenizer=slow.tokenizer)
    seen = []

    def check():
        before = state_of(slow.network)
        seen.append(logps(model))
        assert state_of(slow.network) == before
        assert seen[-1] == expected(slow)

    check()
    first = ife.run_experiment(model, corpus).record
    torch.optim.SGD(slow.network.parameters(), lr=0.1).step()
    check()
    second = ife.run_experiment(model, corpus).record
    assert settings_of(first)["model.digest"] != settings_of(second)["model.digest"]
    slow.network.get_output_embeddings().weight.data.mul_(0.5)
    check()
    with slow.network.disable_adapter():
        check()
    slow.network.get_output_embeddings().register_forward_hook(lambda _, __, logits: logits / 2)
    check()
    assert np.abs(np.diff(seen, axis=0)).min() > 0.01
    slow.network.merge_adapter()
    check()
    slow.network.base_model.disable_adapter_layers()  # its next pass would unmerge the weights
    check()


@pytest.mark.parametrize("architecture", ["rwkv", "mixtral"])
def test_other_architectures_are_left_as_they_were(tiny, architecture):
    slow = SlowModel(tiny(architecture))
    before = state_of(slow.network.train())
    assert logps(ife.load_model(slow.network, tokenizer=slow.tokenizer)) == expected(slow)
    assert state_of(slow.network) == before


def test_an_adapter_on_experts_is_left_as_it_was(tiny):
    slow = SlowModel(tiny("mixtral"))
    config = LoraConfig(target_modules="all-linear", init_lora_weights=False)
    slow.network = get_peft_model(slow.network, config)
    before = state_of(slow.network)
    assert logps(ife.load_model(slow.network, tokenizer=slow.tokenizer)) == expected(slow)
    assert state_of(slow.network) == before


def test_a_model_that_accelerate_has_split_takes_the_tree(tiny, corpus):
    slow = SlowModel(tiny())
    dispatch_model(slow.network, {"": "cpu"}, force_hooks=True)  # the hooks of several GPUs
    before = state_of(slow.network)
    model = ife.load_model(slow.network, tokenizer=slow.tokenizer)
    assert ife.run_experiment(model, corpus, LORA).record["scoring"]["path"] == "tree"
    assert state_of(slow.network) == before
    assert logps(model) == expected(SlowModel(tiny()))


def test_4_bit_weights_are_not_repacked(tiny, monkeypatch):
    layers = pytest.importorskip("bitsandbytes.nn.modules")
    monkeypatch.setattr(layers, "has_avx512bf16", lambda: True)
    network = AutoModelForCausalLM.from_pretrained(
        tiny(), quantization_config=BitsAndBytesConfig(load_in_4bit=True), device_map="cpu"
    )
    before = state_of(network.train())
    logps(ife.load_model(network, tokenizer=SlowModel(tiny()).tokenizer))
    assert state_of(network) == before


def test_16_bits_stay_16_bits(tiny, corpus):
    slow = SlowModel(tiny("gpt2"))
    before = state_of(slow.network.bfloat16())
    model = ife.load_model(slow.network, tokenizer=slow.tokenizer)
    exact = ife.load_model(slow.network, tokenizer=slow.tokenizer, dtype="float32")
    results = [ife.run_experiment(model, corpus, mode) for mode in (LORA, FULL)]
    assert [result.record["model"]["dtype"] for result in results] == ["bfloat16", "float32"]
    assert logps(model) == pytest.approx(logps(exact), abs=0.3)
    assert state_of(slow.network) == before
    found = logps(exact)
    slow.network.float()
    assert found == expected(slow)


def test_a_replaced_forward_is_scored_but_not_trained(tiny, corpus):
    slow = SlowModel(tiny())
    head = slow.network.lm_head
    head.forward = lambda states: 2 * torch.nn.Linear.forward(head, states)
    model = ife.load_model(slow.network, tokenizer=slow.tokenizer)
    assert logps(model) == expected(slow)
    with pytest.raises(ife.UserError, match="Use a forward hook"):
        ife.run_experiment(model, corpus, LORA)


def test_words_and_tokens_keep_the_users_columns_and_index(tiny):
    model, slow = ife.load_model(tiny()), SlowModel(tiny())
    texts = [*PAIRS, ("A cup.", "猫が寝た。"), PAIRS[0]]
    pairs = pd.DataFrame(texts, pd.Index([*"zaaq"], name="key"), ["prime", "target"])
    pairs = pairs.assign(row=range(4), name=pd.Categorical([*"xyxy"]))
    given = pairs.copy()
    sentences, words, tokens = (
        ife.score_pairs(model, pairs, by) for by in ("sentence", "word", "token")
    )
    pd.testing.assert_frame_equal(pairs, given)
    pd.testing.assert_frame_equal(sentences.drop(columns=["logp", "logp_unprimed"]), given)
    for parts in (words, tokens):
        pd.testing.assert_frame_equal(parts[parts["number"] == 1][[*given]], given)
        sums = parts.groupby("row")["logp"].sum().tolist()
        assert sums == pytest.approx(sentences["logp"].tolist(), abs=1e-4)
    for parts, rows in ((words, [0, 1, 2, 3]), (tokens, [0, 1, 3])):
        sums = parts.groupby("row")["logp_unprimed"].sum()[rows].tolist()
        assert sums == pytest.approx(sentences["logp_unprimed"].iloc[rows].tolist(), abs=1e-4)
    # The space marker and the first character's three bytes are divided otherwise with no prime.
    assert tokens[tokens["row"] == 2]["logp_unprimed"].isna().tolist() == 4 * [True] + 12 * [False]
    assert tokens.groupby("row")["token"].sum().tolist() == [target for _, target in texts]
    assert words[words["row"] == 2]["word"].tolist() == [*"猫が寝た。"]

    prime, first = PAIRS[0][0], words.loc["z"]
    # This tokenizer has no break before the full stop.
    assert first["word"].tolist() == ["The", "pilot", "sent", "her", "the", "map."]
    for name, context in (("logp", prime), ("logp_unprimed", "")):
        sent = slow.logp("The pilot sent", context) - slow.logp("The pilot", context)
        assert first[name].iloc[2] == pytest.approx(sent, abs=1e-3)

    records = ife.score_pairs(model, iter(pairs.to_dict("records")), by="word")
    assert records["name"].tolist() == words["name"].tolist()
    assert [*ife.score_pairs(model, pairs[:0], by="word")] == [*words]


def test_a_wrong_argument_is_named(tiny, tmp_path):
    model, slow = ife.load_model(tiny()), SlowModel(tiny())
    own = {"tokenizer": slow.tokenizer}
    prompted = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    (file := tmp_path / "file").touch()
    load, score, run = ife.load_model, ife.score_pairs, ife.run_experiment
    for named, call in {
        "Cannot load a int": lambda: load(3),
        "Cannot load a Model": lambda: load(model),
        "Add tokenizer": lambda: load(slow.network),
        "needs its transformers tokenizer": lambda: load(slow.network, tokenizer="gpt2"),
        "has its own": lambda: load(tiny(), **own),
        "Leave out device": lambda: load(slow.network, device="cuda", **own),
        "model.colour is not": lambda: load(slow.network, colour=1, **own),
        "AutoModelForCausalLM": lambda: load(AutoModel.from_pretrained(tiny()), **own),
        "such as LoRA": lambda: load(get_peft_model(slow.network, prompted), **own),
        "offloaded": lambda: load(copy.deepcopy(slow.network).to("meta"), **own),
        "too many positional": lambda: load(slow.network, slow.tokenizer),
        "no folder of configs": lambda: load(config_dir=tmp_path / "absent"),
        "`config_dir` has": lambda: load(config_dir=3),
        "model.dtype": lambda: load(tiny(), dtype=torch.float16),
        "load_model returns": lambda: score(slow.network, PAIRS),
        "`pairs` has": lambda: score(model, None),
        "one text": lambda: score(model, "ab"),
        "The columns are a": lambda: score(model, pd.DataFrame({"a": []})),
        "no by='region'": lambda: score(model, PAIRS, by="region"),
        "`by` has": lambda: score(model, PAIRS, by=["word"]),
        "column 'word'": lambda: score(model, [{"prime": "", "target": "A.", "word": 1}], "word"),
        "missing a required": lambda: score(model),
        "`model` has": lambda: run("gpt2"),
        "`corpus` has": lambda: run(model, PAIRS),
        "`mode` has": lambda: run(model, mode=3),
        "`store` has": lambda: run(model, store=True),
        "`folder` has": lambda: run(model, folder=3),
        "seed=1.5": lambda: run(model, seed=1.5),
        "argument 'steps'": lambda: run(model, steps=3),
        "must be a string": lambda: run(model, mode={"name": 3}),
        "Check the path": lambda: run(model, folder=file / "inner"),
        "The source should": lambda: ife.analyse_trials(3),
        "`folder` has the type int": lambda: ife.analyse_trials(file, folder=3),
    }.items():
        with pytest.raises(ife.UserError, match=named):
            call()
