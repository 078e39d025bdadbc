"""The key names all that is read: start tokens, adapters, subfolders, and the hub's cache."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx2
import huggingface_hub
import peft
import pytest
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from ife.backends.hf import checkpoint, encoding
from ife.backends.hf.settings import LocalModel
from ife.modes.finetune import lora, updates
from ife.records import Item, Need, RefusedText, Request, Twins, Unit, UserError
from ife.store.store import Store
from ife.studies.priming.gradient_norms import GradientNorms
from tests.conftest import GPT2
from tests.scoring import ITEMS, assert_same, score
from tests.settings import local_model, vector_mode
from tests.slow_reference import SlowModel
from tests.test_finetune import PRIMES, TARGETS, UNITS, finetune, run, totals
from tests.test_loading import refusal
from tests.test_scoring import REQUESTS, slow_sums, sums

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.,' "
FEW = REQUESTS[:4]


def key(name, store=None, **settings):
    return local_model(name=str(name), **settings).pin(Need.SCORES, Store(dir=store)).identity


def letter_tokenizer(first=None, unknown="<unk>", normalizer=None, **special):
    tokens = ["<s>", "</s>", "<unk>", "[CLS]", "[SEP]", *LETTERS]
    core = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, [], unk_token=unknown))
    core.normalizer, core.pre_tokenizer = normalizer, pre_tokenizers.Split(" ", "isolated")
    if first:
        marks = [(first, tokens.index(first)), ("[SEP]", 4)]
        core.post_processor = processors.TemplateProcessing(f"{first} $A [SEP]", None, marks)
    return PreTrainedTokenizerFast(tokenizer_object=core, **special)


@pytest.fixture
def with_tokenizer(tiny, tmp_path):
    def folder(tokenizer):
        ignore = shutil.ignore_patterns("tokenizer*")
        tokenizer.save_pretrained(shutil.copytree(tiny(), tmp_path / "model", ignore=ignore))
        return str(tmp_path / "model")

    return folder


@pytest.mark.parametrize(
    ("tokenizer", "chosen", "start", "in_key"),
    [
        ({"first": "</s>", "bos_token": "<s>"}, None, 1, True),  # as XGLM's
        ({"first": "[CLS]"}, None, 3, True),  # as BERT's
        ({"first": "<s>", "bos_token": "<s>"}, None, 0, False),
        ({"bos_token": "<s>"}, "</s>", 1, True),
        ({"bos_token": "<s>"}, "<s>", 0, False),
        ({}, 7, 7, True),
    ],
)
def test_a_model_starts_as_its_tokenizer_does(with_tokenizer, tokenizer, chosen, start, in_key):
    folder = with_tokenizer(letter_tokenizer(**tokenizer))
    slow = SlowModel(folder)
    slow.tokens = lambda text: [start, *slow.tokenizer.encode(text, add_special_tokens=False)]
    model = local_model(name=folder, start_token=chosen).load()
    assert sums(model, FEW) == pytest.approx([slow.logp(r.text, r.context) for r in FEW], abs=1e-3)
    assert key(folder, start_token=chosen).get("start") == ([start] if in_key else None)


def test_tokens_beyond_the_embeddings_are_named(tiny, with_tokenizer):
    tokenizer = AutoTokenizer.from_pretrained(tiny())
    tokenizer.add_special_tokens({"bos_token": "<|start|>"})
    tokenizer.add_tokens(["zebra"])
    tokenizer.update_post_processor()
    folder = with_tokenizer(tokenizer)
    assert "Set model.start_token" in refusal(folder)
    assert "Check model.start_token" in refusal(folder, start_token="two words")
    with pytest.raises(RefusedText, match="holds 'zebra'"):
        local_model(name=folder, start_token="</s>").load().admit([Request("A zebra.")])


@pytest.mark.parametrize(
    "tokenizer",
    [{}, {"unknown": None}, {"normalizer": normalizers.BertNormalizer(strip_accents=True)}],
    ids=["unknown", "dropped", "stripped"],
)
@pytest.mark.parametrize("side", ["prime", "target"])
def test_text_that_cannot_be_spelt_is_refused_even_from_the_store(
    with_tokenizer, tmp_path, monkeypatch, tokenizer, side
):
    folder = with_tokenizer(letter_tokenizer(bos_token="<s>", **tokenizer))
    twins = {"prime": ITEMS[0].prime, "target": ITEMS[0].target}
    odd = Item(**twins | {side: Twins("v", ("A café shut.", "It shut."))}, origin="my.csv, line 3")
    message = "my.csv, line 3: .* holds 'é', which the tokenizer cannot spell"
    with pytest.raises(UserError, match=message):
        score(folder, tmp_path / "store", [ITEMS[1], odd])
    assert not list(tmp_path.rglob("*.parquet"))
    with monkeypatch.context() as patch:  # as version 0.2 filled a store
        patch.setattr(encoding, "_refuse_spelling", lambda *_: None)
        score(folder, tmp_path / "store", [ITEMS[1], odd])
        shutil.rmtree(tmp_path / "store/v1/notes")
    monkeypatch.delattr(LocalModel, "load")
    with pytest.raises(UserError, match=message):
        score(folder, tmp_path / "store", [ITEMS[1], odd])
    assert score(folder, tmp_path / "store", [ITEMS[1]])[1].reused_trials == 4
    monkeypatch.delattr(AutoTokenizer, "from_pretrained")
    assert score(folder, tmp_path / "store", [ITEMS[1]])[1].reused_trials == 4


def test_a_model_that_cannot_spell_the_drifts_text_is_still_trained(
    with_tokenizer, tmp_path, monkeypatch
):
    for module in ("measure", "drift"):
        monkeypatch.setattr(f"ife.studies.priming.{module}.NEUTRAL_TEXT", ("A café shut.",))
    folder = with_tokenizer(letter_tokenizer(bos_token="<s>"))
    trials, work = score(folder, tmp_path / "store", ITEMS[1:2], finetune("lora", 1e-3, steps=1))
    assert (trials["prime_loss_after"] < trials["prime_loss_before"]).all()
    assert work.scored_trials == len(trials) == 4


def save_adapter(base, folder, config=None, new_tokens=()):
    """Returns peft's own model, unmerged."""
    slow = SlowModel(base)
    if new_tokens:
        slow.tokenizer.add_tokens(list(new_tokens))
        slow.tokenizer.save_pretrained(folder)
        slow.network.resize_token_embeddings(len(slow.tokenizer))
    torch.manual_seed(0)
    config = config or peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
    slow.network = peft.get_peft_model(slow.network, config).eval()
    slow.network.save_pretrained(folder, save_embedding_layers=bool(new_tokens))
    return slow


@pytest.mark.parametrize(
    ("architecture", "config", "new_tokens"),
    [
        ("llama", None, ()),
        ("llama", None, ["The"]),
        ("gpt2", peft.LoraConfig(target_modules=["lm_head"], init_lora_weights=False), ()),
        ("gpt2", peft.LoraConfig(use_dora=True, init_lora_weights=False), ()),
        ("llama", peft.IA3Config(init_ia3_weights=False), ()),
    ],
    ids=["lora", "new tokens", "tied head", "dora", "ia3"],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_scores_as_peft_does(tiny, tmp_path, architecture, config, new_tokens):
    slow = save_adapter(tiny(architecture), tmp_path, config, new_tokens)
    expected = [slow.logp(r.text, r.context) for r in FEW]
    assert sums(local_model(name=str(tmp_path)).load(), FEW) == pytest.approx(expected, abs=1e-3)
    assert expected != pytest.approx(slow_sums(tiny(architecture), FEW), abs=0.1)


@pytest.mark.parametrize("with_weights", [False, True])
def test_an_adapter_is_its_merged_model_in_every_mode(tiny, tmp_path, with_weights):
    adapter, merged = tmp_path / "adapter", shutil.copytree(tiny(), tmp_path / "merged")
    if with_weights:
        shutil.copytree(tiny(), adapter)
    save_adapter(tiny(), adapter).network.merge_and_unload().save_pretrained(merged)
    models = [local_model(name=str(folder)).load() for folder in (adapter, merged)]
    for update in ("lora", "full"):
        one, other = (totals(run(finetune(update, steps=2), m)[PRIMES[0]]) for m in models)
        assert one == pytest.approx(other, abs=1e-3)
    assert sums(models[0], FEW) == pytest.approx(slow_sums(str(merged), FEW), abs=1e-3)
    one, other = (run(GradientNorms(name="norms"), m, [Unit(PRIMES[0], ())]) for m in models)
    assert one[PRIMES[0]].covariates == pytest.approx(other[PRIMES[0]].covariates, rel=1e-3)
    assert_same(*(score(str(f), None, ITEMS[:3], vector_mode())[0] for f in (adapter, merged)))


def test_a_config_beside_an_adapter_does_not_make_its_folder_the_base(tiny, tmp_path):
    slow = save_adapter(tiny(), tmp_path)
    shutil.copy(Path(tiny(), checkpoint.CONFIG), tmp_path)  # as some trainers do
    expected = [slow.logp(r.text, r.context) for r in FEW]
    assert sums(local_model(name=str(tmp_path)).load(), FEW) == pytest.approx(expected, abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_adapters_that_cannot_be_scored_right_are_refused(tiny, tmp_path):
    prompt = peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    save_adapter(tiny(), tmp_path / "prompt", prompt)
    assert "adds tokens" in refusal(tmp_path / "prompt")
    save_adapter(tiny(), tmp_path / "lora")
    path = tmp_path / "lora/adapter_config.json"
    config = json.loads(path.read_text())
    for change, named in [
        ({"task_type": "SEQ_CLS"}, "is for the task"),
        ({"target_modules": ["q_proj"]}, "does not fit its base"),
        ({"base_model_name_or_path": tiny("gpt2")}, "does not fit its base"),
        ({"base_model_name_or_path": str(tmp_path / "gone")}, "needs its base"),
        ({"base_model_name_or_path": None}, "names no base"),
    ]:
        path.write_text(json.dumps(config | change))
        assert named in refusal(tmp_path / "lora")


def touch(path):
    with path.open("ab") as file:
        file.write(b" ")


def test_the_key_covers_what_is_read_and_no_unread_weights(tiny, tmp_path):
    base, adapter = shutil.copytree(tiny(), tmp_path / "base"), tmp_path / "adapter"
    save_adapter(str(base), adapter)
    names = SlowModel(tiny()).network.state_dict()
    index = {"metadata": {}, "weight_map": dict.fromkeys(names, "parts/all.safetensors")}
    for subfolder in ("parts", "additional_chat_templates"):
        (base / subfolder).mkdir()
    (base / "model.safetensors").rename(base / "parts/all.safetensors")
    (base / "model.safetensors.index.json").write_text(json.dumps(index))
    keys = [key(adapter)["weights"]]
    for unread in ("pytorch_model.bin", "optimizer.pt"):
        touch(base / unread)
        assert key(adapter)["weights"] == keys[0]
    read = "parts/all.safetensors", "tokenizer.json", "additional_chat_templates/default.jinja"
    for path in [*(base / name for name in read), adapter / "adapter_model.safetensors"]:
        touch(path)
        keys.append(key(adapter)["weights"])
    assert len(set(keys)) == len(keys)


def test_a_store_that_knows_a_folder_by_its_unread_weights_too_keeps_its_key(tiny, tmp_path):
    folder = shutil.copytree(tiny(), tmp_path / "model")
    touch(folder / "pytorch_model.bin")
    stats = {path.name: path.stat() for path in folder.iterdir()}
    stamps = {n: [s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns] for n, s in stats.items()}
    Store(dir=tmp_path).note([str(folder.resolve()), stamps], "abc")  # as version 0.2 did
    assert key(folder, tmp_path)["weights"] == "sha256:abc"
    local_model(name=str(folder)).pin(Need.SCORES, Store(dir=tmp_path)).source.load(Need.SCORES)


@pytest.fixture
def no_network(monkeypatch):
    """Gives the requests that were tried."""
    tried = []

    def send(_, request, **__):
        tried.append(request)
        raise httpx2.ConnectTimeout("timed out")

    monkeypatch.setattr(httpx2.Client, "send", send)
    return tried


def test_a_cached_model_needs_no_network(gpt2, no_network):
    pinned = local_model(name=GPT2, device="cpu").pin(Need.SCORES, Store(dir=None))
    assert sums(pinned.source.load(Need.SCORES), FEW) == pytest.approx(sums(gpt2, FEW), abs=1e-3)
    assert len(no_network) == 1
    assert key(GPT2, revision=pinned.identity["weights"][-40:], device="cpu") == pinned.identity
    assert len(no_network) == 1
    assert "The hub cannot be reached, and the cache lacks nobody/new" in refusal("nobody/new")


def test_an_adapter_on_the_hub_is_known_with_its_base(tiny, tmp_path, monkeypatch, no_network):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))

    def publish(name, commit):
        repository = Path(tmp_path, f"models--lab--{name}")
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs/main").write_text(commit * 40)
        return repository / "snapshots" / (commit * 40)

    slow = save_adapter(
        shutil.copytree(tiny(), publish("base", "a")), folder := publish("tuned", "b")
    )
    path = folder / checkpoint.ADAPTER_CONFIG
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": "lab/base"})
    )
    pinned = local_model(name="lab/tuned").pin(Need.SCORES, Store(dir=None))
    assert pinned.identity["weights"] == f"lab/base@{'a' * 40}+lab/tuned@{'b' * 40}"
    shutil.copytree(tiny("granite"), publish("base", "c"))
    assert key("lab/tuned") != pinned.identity
    expected = [slow.logp(r.text, r.context) for r in FEW]
    assert sums(pinned.source.load(Need.SCORES), FEW) == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves the files of its `folder` as any model's, or answers with its `failure`.

    With a `bare_status`, it answers a missing file with that alone, as a mirror may.
    """
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("time.sleep", lambda _: None)  # between retries
    hub = SimpleNamespace(folder=tmp_path / "hub", commit="a" * 40, failure=None, bare_status=None)

    def send(_, request, **__):
        path, headers = hub.folder / Path(request.url.path).name, {"X-Repo-Commit": hub.commit}
        if hub.failure:
            return httpx2.Response(hub.failure, request=request)
        if not path.is_file() and hub.bare_status:
            return httpx2.Response(hub.bare_status, request=request)
        if not path.is_file():
            headers["X-Error-Code"] = "EntryNotFound"
            return httpx2.Response(404, headers=headers, request=request)
        headers["ETag"] = path.name.encode().hex()
        return httpx2.Response(200, headers=headers, content=path.read_bytes(), request=request)

    monkeypatch.setattr(httpx2.Client, "send", send)
    return hub


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_adapter_gets_its_own_tokenizer_though_peft_cached_it_without(tiny, hub):
    slow = save_adapter(tiny(), hub.folder, new_tokens=["The"])
    for name in (checkpoint.ADAPTER_CONFIG, checkpoint.ADAPTER_WEIGHTS[0]):
        huggingface_hub.hf_hub_download("lab/tuned", name)
    model = local_model(name="lab/tuned", revision=hub.commit).load()
    assert sums(model, FEW) == pytest.approx([slow.logp(r.text, r.context) for r in FEW], abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_adapter", [False, True])
def test_a_mirror_may_answer_a_missing_file_with_a_bare_404(tiny, hub, is_adapter):
    hub.bare_status = 404
    assert "The hub lacks lab/new or a part of it" in refusal("lab/new")
    if is_adapter:
        slow = save_adapter(tiny(), hub.folder)
    else:
        slow = SlowModel(str(shutil.copytree(tiny(), hub.folder)))
    expected = [slow.logp(r.text, r.context) for r in FEW]
    for _ in ("downloaded", "cached"):
        assert sums(local_model(name="lab/new").load(), FEW) == pytest.approx(expected, abs=1e-3)


def test_a_mirror_that_lacks_a_model_leaves_it_to_a_whole_cache(tiny, hub):
    for path in shutil.copytree(tiny(), hub.folder).iterdir():
        huggingface_hub.hf_hub_download("lab/base", path.name)
    hub.failure = 404
    assert key("lab/base")["weights"] == f"lab/base@{hub.commit}"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_mirror_that_lacks_an_adapter_does_not_give_it_its_bases_tokenizer(tiny, hub):
    save_adapter(tiny(), hub.folder, new_tokens=["The"])
    for name in (checkpoint.ADAPTER_CONFIG, checkpoint.ADAPTER_WEIGHTS[0]):
        huggingface_hub.hf_hub_download("lab/tuned", name)
    hub.failure = 404
    assert "The hub lacks lab/tuned" in refusal("lab/tuned")


def test_a_folder_that_may_not_be_read_is_not_looked_for_on_the_hub(monkeypatch, no_network):
    def stat(path, **options):
        if path.name == "theirs":
            raise PermissionError(13, "Permission denied", str(path))
        return usual(path, **options)

    usual = Path.stat
    monkeypatch.setattr(Path, "stat", stat)  # root may read anything
    assert "Permission denied" in refusal("lab/theirs")
    assert not no_network


def test_a_file_that_the_hub_fails_to_serve_is_not_taken_for_missing(tiny, hub):
    """Otherwise an adapter would be given its base's tokenizer."""
    save_adapter(tiny(), hub.folder)
    adapter = checkpoint.Checkpoint.find("lab/tuned", None)
    hub.bare_status = 503
    with pytest.raises(huggingface_hub.errors.LocalEntryNotFoundError):
        adapter.has(checkpoint.TOKENIZER_CONFIG)


@pytest.mark.parametrize("status", [429, 503])
def test_a_cached_model_runs_while_the_hub_is_failing(tiny, hub, status):
    for path in shutil.copytree(tiny(), hub.folder).iterdir():
        huggingface_hub.hf_hub_download("lab/base", path.name)
    hub.failure = status
    assert key("lab/base")["weights"] == f"lab/base@{hub.commit}"


@pytest.mark.parametrize("moment", ["adding LoRA", "removing LoRA", "restoring weights"])
def test_ctrl_c_at_the_worst_moment_leaves_the_model_as_it_was(tiny, tmp_path, monkeypatch, moment):
    save_adapter(tiny(), shutil.copytree(tiny(), tmp_path / "model"))
    model = local_model(name=str(tmp_path / "model")).load()
    before, names = sums(model, FEW), list(model.network.state_dict())
    owner, name, call = {
        "adding LoRA": (peft.LoraModel, "_create_and_replace", 4),
        "removing LoRA": (type(model.network), "set_submodule", 4),
        "restoring weights": (updates._FullUpdate, "restore", 2),
    }[moment]
    real, calls = getattr(owner, name), iter(range(1, 999))

    def interrupted(*arguments, **named):
        if next(calls) == call:
            raise KeyboardInterrupt
        return real(*arguments, **named)

    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(finetune("lora" if "LoRA" in moment else "full", steps=1), model, UNITS[:1])
    assert (sums(model, FEW), list(model.network.state_dict())) == (before, names)


def test_a_peft_that_applies_its_factors_differently_is_caught(tiny, monkeypatch):
    def unscaled(layer, x):
        return layer.base_layer(x) + layer.lora_B.default(layer.lora_A.default(x))

    monkeypatch.setattr(peft.tuners.lora.Linear, "forward", unscaled)
    with pytest.raises(UserError, match="does not apply LoRA to this model as ife expects"):
        run(finetune("lora"), local_model(name=tiny()).load())


def test_primes_train_apart_where_a_layer_mixes_up_the_rows(tiny):
    model, mode = local_model(name=tiny()).load(), finetune("lora", steps=2)
    expected = totals(run(mode, model)[PRIMES[1]])
    mlp = model.network.model.layers[0].mlp
    mlp.register_forward_pre_hook(lambda _, inputs: inputs[0].transpose(0, 1))
    mlp.register_forward_hook(lambda _, __, output: output.transpose(0, 1))
    with lora.lora_update(model, 8, 16, 0) as update:
        assert update.capacity(len(TARGETS[0])) == 1
    assert totals(run(mode, model)[PRIMES[1]]) == pytest.approx(expected, abs=1e-3)
