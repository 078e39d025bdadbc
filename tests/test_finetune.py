import numpy as np
import pytest
import torch

from ife.backends.hf.kernels import _TanhGelu
from ife.modes.finetune.optimizer import Optimizer
from ife.records import Request, Unit, UserError
from tests.conftest import GPT2, SMOLLM2
from tests.settings import finetune_mode, local_model
from tests.slow_reference import SlowModel
from tests.test_scoring import DEVICES

TARGETS = ("The pilot sent her the map.", "The pilot sent the map to her.")
PRIMES = (
    "A chef gave me a cup.",
    "A chef gave us a cup.",
    "A chef gave you a cup.",
    "An aunt bought a drum for us.",
)
UNITS = [Unit(prime, TARGETS) for prime in PRIMES]
both_updates = pytest.mark.parametrize("update", ["lora", "full"])


def finetune(update, lr=1e-3, algorithm="Adam", **settings):
    optimizer = Optimizer(algorithm=f"torch.optim.{algorithm}", lr=lr)
    return finetune_mode(update=update, optimizer=optimizer, **settings)


def run(mode, model, units=UNITS):
    delivered = [scores for batch in mode.score(model, units, None) for scores in batch]
    assert len(delivered) == len(units)
    return {scores.unit.prime: scores for scores in delivered}


def totals(scores):
    return [target.total for target in scores.targets]


def assert_equals_a_fresh_model(name, mode, scores, algorithm="Adam", **training):
    slow, prime = SlowModel(name), scores.unit.prime
    unprimed = [slow.logp(target) for target in TARGETS]
    assert scores.prime.total == pytest.approx(slow.logp(prime), abs=1e-3)
    assert scores.covariates["prime_loss_before"] == pytest.approx(
        slow.loss(prime).item(), abs=1e-3
    )
    if mode.update == "lora":
        slow.add_lora(mode.seed, mode.lora_rank, mode.lora_alpha)
    slow.train(prime, getattr(torch.optim, algorithm), mode.lr, mode.steps, **training)
    expected = [slow.logp(target) for target in TARGETS]
    assert totals(scores) == pytest.approx(expected, abs=1e-3)
    assert scores.covariates["prime_loss_after"] == pytest.approx(slow.loss(prime).item(), abs=1e-3)
    assert np.abs(np.subtract(expected, unprimed)).max() > 0.01  # or the above would prove nothing


@pytest.mark.parametrize(
    ("name", "update", "lr", "steps"),
    [(GPT2, "lora", 3.5e-4, 10), (GPT2, "full", 1e-5, 3), (SMOLLM2, "lora", 3.5e-4, 3)],
)
def test_on_real_models_it_equals_reading_a_fresh_model(name, update, lr, steps):
    mode = finetune(update, lr, steps=steps)
    scores = run(mode, local_model(name=name, device="cpu").load(), UNITS[:2])
    assert_equals_a_fresh_model(name, mode, scores[PRIMES[1]])


@both_updates
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("architecture", "algorithm", "lr"),
    [
        ("gpt2", "Adam", 1e-3),
        ("llama", "AdamW", 1e-3),
        ("llama", "SGD", 1e-2),
        ("llama", "Adafactor", 1e-1),
        ("opt", "Adam", 1e-3),
        ("bloom", "Adam", 1e-3),
        ("falcon", "Adam", 1e-3),
        ("mixtral", "SGD", 1e-2),
    ],
)
def test_every_prime_equals_reading_a_fresh_model(
    tiny, update, device, architecture, algorithm, lr
):
    mode = finetune(update, lr, algorithm, steps=4, seed=3, lora_rank=4)
    for scores in run(mode, local_model(name=tiny(architecture), device=device).load()).values():
        assert_equals_a_fresh_model(tiny(architecture), mode, scores, algorithm)


@both_updates
@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
@pytest.mark.parametrize("kernels", ["onednn", "torch"])
def test_both_kinds_of_cpu_kernel_train_alike(tiny, monkeypatch, update, architecture, kernels):
    if kernels == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr("ife.backends.hf.kernels._is_faster", lambda *_: kernels == "onednn")
    model = local_model(name=tiny(architecture), device="cpu").load()
    assert model.describe()["scoring"]["kernels"] == kernels
    mode = finetune(update, 1e-2, "SGD")  # Adam would hide a gradient of the wrong size
    assert_equals_a_fresh_model(tiny(architecture), mode, run(mode, model)[PRIMES[1]], "SGD")


@both_updates
@pytest.mark.parametrize(("penalty", "power"), [("linear", 1), ("squared", 2)])
def test_the_filler_penalty_equals_its_formula(tiny, tmp_path, update, penalty, power):
    (tmp_path / "filler.txt").write_bytes(b"A chef gave\r\nup.\r\n \r\nThe cup is on the map.\r\n")
    mode = finetune(update, 3e-3, penalty=penalty, filler=tmp_path / "filler.txt")
    model = local_model(name=tiny()).load()
    plain = run(finetune(update, 3e-3), model)
    for prime, scores in run(mode, model).items():
        filler = ["A chef gave up.", "The cup is on the map."]
        assert_equals_a_fresh_model(tiny(), mode, scores, filler=filler, power=power)
        assert totals(scores) != pytest.approx(totals(plain[prime]), abs=5e-3)


def test_the_built_in_filler_runs_on_gpt2(gpt2):
    (scores,) = run(finetune("lora", penalty="squared", steps=2), gpt2, UNITS[:1]).values()
    assert scores.covariates["prime_loss_after"] < scores.covariates["prime_loss_before"]


@both_updates
@pytest.mark.parametrize("ending", ["normally", "interrupted", "diverged"])
def test_the_model_is_bit_identical_afterwards(tiny, update, ending):
    model = local_model(name=tiny("gpt2")).load()
    weights = {name: weight.clone() for name, weight in model.network.state_dict().items()}
    requests = [Request(target) for target in TARGETS]
    unprimed = model.score(requests)

    if ending == "normally":
        run(finetune(update), model)
    elif ending == "interrupted":
        batches = finetune(update).score(model, UNITS, None)
        next(batches)
        with pytest.raises(KeyboardInterrupt):
            batches.throw(KeyboardInterrupt)
    else:
        with pytest.raises(UserError):
            run(finetune(update, lr=1e30), model)

    now = model.network.state_dict()
    assert now.keys() == weights.keys()
    assert all(torch.equal(now[name], weights[name]) for name in weights)
    assert not any(w.requires_grad or w.grad is not None for w in model.network.parameters())
    assert all(
        np.array_equal(a.logps, b.logps)
        for a, b in zip(model.score(requests), unprimed, strict=True)
    )


@both_updates
def test_neither_order_nor_batching_matters(tiny, update):
    model = local_model(name=tiny()).load()
    together = run(finetune(update), model)
    for per_pass in (1, 2):
        for prime, scores in run(
            finetune(update, primes_per_pass=per_pass), model, UNITS[::-1]
        ).items():
            assert totals(scores) == pytest.approx(totals(together[prime]), abs=1e-4)


@both_updates
@pytest.mark.parametrize("nothing", [{"lr": 0.0}, {"steps": 0}])
def test_no_learning_gives_the_unprimed_scores(tiny, update, nothing):
    slow = SlowModel(tiny())
    for scores in run(finetune(update, **nothing), local_model(name=tiny()).load()).values():
        assert totals(scores) == pytest.approx([slow.logp(t) for t in TARGETS], abs=1e-4)


@both_updates
@pytest.mark.parametrize("lr", [0.1, 1e30], ids=["finite", "overflowing"])
def test_a_diverging_loss_stops_the_job_before_any_score(gpt2, update, lr):
    with pytest.raises(UserError, match=r"diverged on 'An? .*Lower optimizer\.lr"):
        next(finetune(update, lr, steps=3).score(gpt2, UNITS, None))


def test_the_faster_gelu_has_the_gradient_of_torchs_own():
    x = torch.linspace(-12, 12, 500, requires_grad=True)
    ours, torchs = _TanhGelu()(x), torch.nn.functional.gelu(x, approximate="tanh")
    torch.testing.assert_close(ours, torchs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, torchs)))
