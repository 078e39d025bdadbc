"""What a GPU node or a busy server does to a job, with stand-ins for both."""

import logging
from contextlib import closing

import numpy as np
import pytest
import torch

from ife.backends import memory
from ife.backends.hf import devices
from ife.backends.hf.placement import Placement
from ife.backends.server.reader import PROBE, Reader
from ife.backends.tree.plain import next_token_logps
from ife.modes.finetune.lora import lora_update
from ife.records import Need, RefusedText, Request, UserError
from tests.completion_server import serving
from tests.settings import local_model, server_model
from tests.test_finetune import UNITS, finetune, run
from tests.test_large_models import offloaded
from tests.test_scoring import REQUESTS

GB = 10**9


@pytest.fixture
def gpus(monkeypatch):
    def pretend(count, size=80 * GB):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (size, size))
        monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 0)
        monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 0)

    return pretend


@pytest.mark.skipif(torch.cuda.is_available() or torch.mps.is_available(), reason="a GPU works")
def test_a_job_never_falls_to_the_cpu_unannounced(tiny, gpus, monkeypatch, caplog):
    gpus(1)  # counted through the driver, which is too old for this torch
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(UserError, match=r"a GPU that torch .* cannot use.*model\.device=cpu"):
        local_model(name=tiny()).load()
    with caplog.at_level(logging.INFO, "ife"):
        local_model(name=tiny(), device="cpu").load()
    assert "runs on cpu in float32" in caplog.text
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.choose_device("auto").type == "cpu"


@pytest.mark.parametrize(("bits", "size"), [("4bit", 47 * GB), ("8bit", 84 * GB)])
def test_a_quantized_70b_model_fits_on_one_gpu(gpus, tmp_path, monkeypatch, bits, size):
    pytest.importorskip("bitsandbytes")
    from transformers import LlamaConfig

    shape = {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80}
    LlamaConfig(**shape, num_attention_heads=64, num_key_value_heads=8).save_pretrained(tmp_path)
    gpus(1, size)
    monkeypatch.setattr(devices, "choose_device", lambda _: torch.device("cuda", 0))
    settings = {"quantization": bits, "device_map": "auto", "dtype": "float16"}
    with pytest.raises(UserError, match="tokenizer"):  # which is read once there is room
        local_model(name=str(tmp_path), **settings).load()


@pytest.mark.parametrize(
    ("count", "workers", "rank", "gpu", "share"),
    [(1, 2, 1, 0, 2), (2, 2, 1, 1, 1), (2, 3, 2, 0, 2), (2, 2, 1, 0, 2), (4, 2, 1, 3, 1)],
)
def test_workers_on_one_gpu_divide_its_memory(gpus, monkeypatch, count, workers, rank, gpu, share):
    gpus(count)
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(workers))
    assert devices.free_gpu_bytes(torch.device("cuda", gpu)) == 80 * GB // share
    assert Placement(torch.device("cuda", gpu), True, {}, None).without_spilling().is_split == (
        count > workers
    )


def test_a_worker_empties_its_gpu_cache_after_a_job(tmp_path, monkeypatch):
    emptied = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(True))
    with memory.numbering_worker(tmp_path, 2):
        assert not emptied
    assert emptied


def test_an_offloaded_model_takes_few_passes(tiny, tmp_path):
    model = offloaded(tiny(), tmp_path, 1)
    assert devices.nodes_per_tree(model.network) == 16_384
    assert devices.tokens_per_batch(model.network, 70 * 10**9) == 16_384


def test_tf32_and_cudnn_attention_are_off_while_a_model_runs(tiny):
    model, seen = local_model(name=tiny()).load(), set()

    def look(*_):
        seen.add((torch.backends.cuda.matmul.allow_tf32, torch.backends.cuda.cudnn_sdp_enabled()))

    model.network.model.norm.register_forward_hook(look)
    model.network.model.norm.register_full_backward_hook(look)
    torch.set_float32_matmul_precision("high")  # as TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1 does
    try:
        next(model.score_each([REQUESTS[:2]]))
        model.margins(REQUESTS[:1])
        for update in ("lora", "full"):
            run(finetune(update, steps=1), model, UNITS[:1])
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert seen == {(False, False)}


def test_lora_loses_no_small_gradients_in_float16(tiny):
    def gradient(dtype):
        model = local_model(name=tiny(), dtype=dtype, device="cpu").load()
        with lora_update(model, 8, 16, 0) as update:
            weights = update.start(1)
            logps = next_token_logps(model.network, torch.tensor([[1, 300, 310, 320]]), 1)
            (1e-6 * logps.sum()).backward()  # as faint as in the far layers of a large model
        return torch.cat([weight.grad.flatten() for weight in weights])

    exact = gradient("float32")
    assert (gradient("float16") - exact).norm() < 0.02 * exact.norm()


def served(server, **settings):
    return server_model(name="any", base_url=server.url, max_retries=0, **settings).load(
        Need.SCORES
    )


def test_a_served_model_outlives_an_error_that_names_no_host(tiny):
    with serving(tiny()) as server:
        model = served(server)
        server.faults = {"all": (500, f"No answer from {server.url} or gpu17.lab.example:8000.")}
        with pytest.raises(UserError, match="The server failed") as caught:
            next(model.score_each([REQUESTS[:1]]))
        assert "127.0.0.1" not in str(caught.value)
        assert "gpu17" not in str(caught.value)
        server.faults = {}
        with closing(model.score_each([REQUESTS[:1]])) as scores:
            assert next(scores)[0].total < 0
        server.model.tokenizer.decode = lambda token: "." if token else "<unk>"
        server.model.tokenizer.encode = lambda prompt: [1, 0, 5]
        with pytest.raises(RefusedText, match="cannot spell"):
            next(model.score_each([[Request("Ж.")]]))


@pytest.mark.parametrize(("variation", "is_same"), [(0, False), (0.05, True)])
def test_a_servers_own_variation_is_no_change_of_model(tiny, monkeypatch, variation, is_same):
    with serving(tiny()) as server:
        reader, read, rng = served(server).reader, Reader.read, np.random.default_rng(0)
        known = list(reader.probe() + rng.normal(0, 0.07, len(reader.probe())))

        def varying(reader, texts):
            assert texts[0] == PROBE
            first = read(reader, texts)[0]
            return [first._replace(logps=list(rng.normal(first.logps, variation)))]

        monkeypatch.setattr(Reader, "read", varying)
        assert reader.is_like(known, reader.probe()) == is_same
        assert not reader.is_like(list(np.subtract(known, 0.5)), reader.probe())
