"""Split, offloaded and quantized models, and running out of memory, on small stand-ins."""

import gc
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from filelock import FileLock
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from ife.backends import memory
from ife.backends.hf import devices
from ife.backends.hf.placement import Placement
from ife.backends.hf.precision import keep_trainable
from ife.backends.memory import current_worker, numbering_worker
from ife.backends.tree.plain import next_token_logps
from ife.modes.concat import Concat
from ife.modes.finetune.lora import lora_update
from ife.records import Need, TokenScores, Unit, UnitScores, UserError
from tests.scoring import score
from tests.settings import generated_corpus, local_model
from tests.slow_reference import SlowModel
from tests.test_finetune import PRIMES, TARGETS, assert_equals_a_fresh_model, finetune, run, totals
from tests.test_scoring import REQUESTS, slow_sums, sums


def offloaded(name, folder, cap="150KB", **settings):
    split = {"device": "cpu", "device_map": "auto", "max_memory": {"cpu": cap}}
    return local_model(name=name, offload_dir=folder, **split, **settings).load()


@pytest.mark.parametrize(
    ("architecture", "cap"), [("llama", "200KB"), ("gpt2", "160KB"), ("gpt2", 1)]
)
def test_a_model_split_under_a_cap_scores_and_trains_right(tiny, tmp_path, architecture, cap):
    name = tiny(architecture)
    model = offloaded(name, tmp_path, cap)
    assert model.describe()["hardware"]["weights_on"] == (["disk"] if cap == 1 else ["cpu", "disk"])
    assert sums(model, REQUESTS) == pytest.approx(slow_sums(name, REQUESTS), abs=1e-3)
    mode = finetune("lora", steps=3)
    assert_equals_a_fresh_model(name, mode, run(mode, model)[PRIMES[1]])
    assert sums(model, REQUESTS) == pytest.approx(slow_sums(name, REQUESTS), abs=1e-3)
    assert model.describe()["scoring"]["path"] == "tree"
    del model
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_offloading_changes_nothing_in_16_bits(tiny, tmp_path, architecture):
    settings = {"dtype": "bfloat16", "cpu_kernels": False}
    whole = local_model(name=tiny(architecture), device="cpu", **settings).load()
    split = offloaded(tiny(architecture), tmp_path, 1, **settings)
    assert sums(split, REQUESTS) == pytest.approx(sums(whole, REQUESTS), abs=1e-3)


def test_training_holds_no_offloaded_weight_for_its_gradients(tiny, tmp_path):
    model, shapes = offloaded(tiny(), tmp_path, 1), set()

    def keep(tensor):
        shapes.add(tuple(sorted(tensor.shape)))
        return tensor

    with lora_update(model, 4, 4, 0) as update:
        update.start(1)
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            next_token_logps(model.network, torch.tensor([[1, 5, 6, 7]]), 1)
    assert shapes
    assert not shapes & {(32, 64), (32, 32), (16, 32)}


@pytest.mark.parametrize("quantization", ["8bit", "4bit"])
def test_a_quantized_model_equals_transformers_own(tiny, quantization):
    pytest.importorskip("bitsandbytes")
    model = local_model(name=tiny(), quantization=quantization, device="cpu").load()
    slow = SlowModel(tiny())
    exact = [slow.logp(r.text, r.context) for r in REQUESTS]
    config = BitsAndBytesConfig(**{f"load_in_{quantization}": True}, bnb_4bit_quant_type="nf4")
    slow.network = AutoModelForCausalLM.from_pretrained(tiny(), quantization_config=config)
    keep_trainable(slow.network)
    expected = [slow.logp(r.text, r.context) for r in REQUESTS]
    quantizing = np.abs(np.subtract(exact, expected)).mean()
    # In 8 bits, outliers are chosen for a whole batch, so one sentence at a time is the sharp test.
    plain = local_model(name=tiny(), quantization=quantization, device="cpu", scorer="plain").load()
    for each, share in ((plain, 0.25), (model, 0.5)):
        assert (
            np.abs(np.subtract(sums(each, REQUESTS), expected)).mean()
            < {"8bit": share * quantizing, "4bit": 1e-3}[quantization]
        )
    assert model.describe()["scoring"]["path"] == "tree"

    scores = run(finetune("lora", 0.1, "SGD", steps=3), model)[PRIMES[1]]
    unprimed = [slow.logp(target) for target in TARGETS]
    slow.add_lora()
    slow.train(PRIMES[1], torch.optim.SGD, 0.1, 3)
    expected = [slow.logp(target) for target in TARGETS]
    shift = np.abs(np.subtract(expected, unprimed)).max()
    assert totals(scores) == pytest.approx(
        expected, abs={"8bit": shift / 3, "4bit": 1e-3}[quantization]
    )


@pytest.mark.parametrize(
    ("settings", "need", "remedy"),
    [
        ({"max_memory": {"cpu": "100KB"}}, Need.SCORES, "model.dtype=bfloat16, or model.quant"),
        ({"max_memory": {"cpu": "100KB"}, "device_map": "auto"}, Need.SCORES, "offload_dir=FOLDER"),
        ({"max_memory": {"cpu": "500KB"}}, Need.ALL_WEIGHTS, "Use mode.update=lora, or more"),
        (
            {"device_map": "auto", "offload_dir": "."},
            Need.ALL_WEIGHTS,
            "cannot be trained. Use mode.update=lora",
        ),
    ],
)
def test_a_job_that_cannot_fit_names_its_remedy(tiny, settings, need, remedy):
    with pytest.raises(UserError, match=remedy):
        local_model(name=tiny(), device="cpu", **settings).load(need)


def test_processes_divide_the_gpus_between_them(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(devices, "free_gpu_bytes", lambda _: 80 * 10**9)
    gpu = torch.device("cuda", 1)
    with pytest.raises(
        UserError, match=r"138\.0 GB.*80\.0 GB on GPU 1\. Use model.device_map=auto"
    ):
        Placement(gpu, False, {}, None).require_room("70B", 138 * 10**9, True, [])
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    room = Placement(gpu, True, {3: "10GB", "cpu": 0}, None).options()["max_memory"]
    assert room == {1: 68 * 10**9, 3: 10 * 10**9, "cpu": 0}


def test_jobs_at_once_divide_the_hosts_memory_and_take_a_free_number(tmp_path):
    whole = memory.host_bytes()
    with FileLock(tmp_path / ".worker-0"), numbering_worker(tmp_path, 3):
        assert (current_worker(), memory.host_bytes()) == ((1, 3), whole // 3)
    assert current_worker() == (0, 1)
    with numbering_worker(tmp_path, 3):  # a reused worker stays on its GPU
        assert current_worker() == (1, 3)


def test_a_schedulers_memory_limit_counts(tmp_path):
    files = {
        "proc/self/cgroup": "0::/slurm/job/step\n",
        "sys/fs/cgroup/slurm/job/memory.max": "4000\n",
        "sys/fs/cgroup/slurm/job/step/memory.max": "max\n",
    }
    for name, text in files.items():
        Path(tmp_path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(tmp_path, name).write_text(text)
    assert memory._control_group_limits(tmp_path) == [4000]


def limit_tokens(model, most):
    """Fails as CUDA does, and part of the way through the model."""

    def check(_, inputs):
        if inputs[0].shape[:-1].numel() > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model.network.model.layers[1].mlp.register_forward_pre_hook(check)


def test_running_out_of_memory_halves_the_tree(tiny, caplog):
    model = local_model(name=tiny()).load()
    limit_tokens(model, 100)
    assert sums(model, REQUESTS) == pytest.approx(slow_sums(tiny(), REQUESTS), abs=1e-3)
    assert model.describe()["scoring"]["path"] == "tree"
    assert [record.args[0] for record in caplog.records] == [256, 128, 64]


def test_running_out_of_memory_halves_the_primes_of_a_pass(tiny, caplog):
    model, mode = local_model(name=tiny(), scorer="plain").load(), finetune("lora", steps=3)
    primes = [f"A chef gave {who} a cup." for who in ("me", "us", "you", "him", "her", "it")]
    limit_tokens(model, 20)
    for scores in run(mode, model, [Unit(prime, TARGETS) for prime in primes]).values():
        assert_equals_a_fresh_model(tiny(), mode, scores)
    assert "primes a pass" in caplog.text


def test_kept_scores_do_not_make_the_heap_grow(tiny):
    """Each prime frees a large tensor, as a gradient or the logits do."""
    sizes = []

    class Wasteful(Concat):
        def score(self, model, units, corpus):
            for unit in units:
                torch.empty(1 << 24)
                own = TokenScores(np.zeros(9), range(9))
                yield [UnitScores(unit, [own] * len(unit.targets), own if unit.prime else None)]
                sizes.append(psutil.Process().memory_info().vms)

    items = generated_corpus(targets_per_verb=1).build().items
    score(tiny(), None, items, Wasteful(name="concat"))
    assert sizes[-1] - sizes[20] < 10 * 4 * (1 << 24)
