"""The store never gives a wrong score, and loses little."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ife.backends.hf.settings import LocalModel
from ife.modes.concat import Concat
from ife.modes.finetune.optimizer import Optimizer
from ife.modes.finetune.training import Finetune
from ife.records import Need, TokenScores, Unit, UnitScores, UserError
from ife.store.rows import to_rows
from ife.store.store import Store
from ife.studies.priming.drift import NEUTRAL_TEXT
from tests.blank_figures import BLANK_FIGURES
from tests.command import (
    SMALL,
    finish,
    job_folders,
    record_of,
    run_command,
    start_command,
    wait_until,
)
from tests.faults import PRIMES_BEFORE_FAULT, faulty, scored_primes
from tests.scoring import ITEMS, assert_same, score
from tests.settings import concat_mode, file_corpus, finetune_mode, local_model
from tests.test_corpus_file import PAIRS
from tests.test_finetune import finetune

COUNTING_POOL = pa.proxy_memory_pool(pa.default_memory_pool())  # it must outlive what it gave


@pytest.mark.parametrize("mode", [concat_mode(), finetune("lora", steps=2)], ids=["concat", "lora"])
def test_a_finished_job_needs_no_model(tiny, tmp_path, monkeypatch, mode):
    first, _ = score(tiny(), tmp_path, mode=mode)
    monkeypatch.delattr(LocalModel, "load")
    again, effort = score(tiny(), tmp_path, mode=mode)
    pd.testing.assert_frame_equal(again, first, check_exact=True)
    assert (effort.reused_trials, effort.scored_trials) == (160, 0)


def test_overlapping_corpora_score_each_trial_once(tiny, tmp_path):
    rng, seen = Random(0), set()
    for _ in range(5):
        items = rng.sample(ITEMS[:60], 25)
        trials, effort = score(tiny(), tmp_path, items)
        assert effort.scored_trials == 4 * len(set(items) - seen)
        assert_same(trials, score(tiny(), None, items)[0])
        seen |= set(items)


def test_modes_share_only_their_unprimed_scores(tiny, tmp_path):
    assert score(tiny(), tmp_path)[1].scored_unprimed > 0
    _, effort = score(tiny(), tmp_path, mode=finetune("full", steps=1))
    assert (effort.scored_unprimed, effort.reused_trials) == (len(NEUTRAL_TEXT), 0)


def test_every_setting_is_in_the_key_or_known_to_leave_scores_alone(tiny, tmp_path, monkeypatch):
    (tmp_path / "filler.txt").write_text("Other words.")
    mode = finetune("lora", penalty="linear")
    mode_changes = [
        {"update": "full"},
        {"steps": 1},
        {"lora_rank": 2},
        {"lora_alpha": 2},
        {"seed": 1},
        {"penalty": "squared"},
        {"penalty_weight": 0.1},
        {"filler": tmp_path / "filler.txt"},
        {"optimizer": Optimizer(algorithm="torch.optim.Adam", lr=2e-3)},
        {"optimizer": Optimizer(algorithm="torch.optim.SGD", lr=1e-3)},
        {"optimizer": Optimizer(algorithm="torch.optim.Adam", lr=1e-3, eps=0.1)},
    ]
    settings = {name: getattr(mode, name) for name in Finetune.model_fields}
    for change in mode_changes:
        assert finetune_mode(**settings | change).key(None) != mode.key(None), change
    assert settings.keys() - set().union(*mode_changes) == {"name", "primes_per_pass"}

    monkeypatch.setattr("ife.backends.hf.settings.find_spec", bool)  # nothing is quantized here
    folder = shutil.copytree(tiny(), tmp_path / "model")
    (folder / "chat_template.jinja").write_text(
        "{% for m in messages %}{{ m.content }}{% endfor %}"
    )

    def identity(**change):
        return (
            local_model(**{"name": str(folder)} | change).pin(Need.SCORES, Store(dir=None)).identity
        )

    changes = {"dtype": "float16", "quantization": "4bit", "chat_template": True, "scorer": "plain"}
    changes |= {"name": tiny("gpt2"), "start_token": "</s>"}
    assert all(identity(**{name: value}) != identity() for name, value in changes.items())
    assert len(identity(name="openai-community/gpt2")["weights"].partition("@")[2]) == 40
    where_it_runs = {"device", "device_map", "max_memory", "offload_dir", "cpu_kernels"}
    assert LocalModel.model_fields.keys() - changes == {"revision", "batch_nodes", *where_it_runs}


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_folder_is_known_by_its_content(tiny, tmp_path, monkeypatch, file):
    monkeypatch.setattr("ife.backends.hf.checkpoint._CLOCK_GRAIN_NS", 0)
    score(tiny(), tmp_path / "store")
    copy = shutil.copytree(tiny(), tmp_path / "copy")
    assert score(str(copy), tmp_path / "store")[1].scored_trials == 0
    pinned = local_model(name=str(copy)).pin(Need.SCORES, Store(dir=None)).source

    before, content = (copy / file).stat(), (copy / file).read_bytes()
    changed = content.replace(b"  ", b" \t", 1) if "json" in file else content[:-4] + bytes(4)
    (copy / file).write_bytes(changed)
    os.utime(copy / file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert score(str(copy), tmp_path / "store")[1].reused_trials == 0
    with pytest.raises(UserError, match="has changed since the job began"):
        pinned.load()


def test_another_machine_must_have_the_same_folder(tiny, tmp_path):
    copy = shutil.copytree(tiny(), tmp_path / "copy")
    pinned = local_model(name=str(copy)).pin(Need.SCORES, Store(dir=None)).source
    shutil.copytree(tiny(), copy, dirs_exist_ok=True)  # the same content, with other stamps
    pinned.load()
    shutil.copytree(tiny("granite"), copy, dirs_exist_ok=True)
    with pytest.raises(UserError, match="is another model on one of the machines"):
        pinned.load()


def test_weights_overwritten_during_a_job_reach_no_stored_score(tiny, tmp_path):
    copy = shutil.copytree(tiny(), tmp_path / "copy")

    class Overwriting(Concat):
        def score(self, model, units, corpus):
            with (copy / "model.safetensors").open("r+b") as weights:
                weights.seek(-4096, os.SEEK_END)
                weights.write(bytes(4096))
            return super().score(model, units, corpus)

    with pytest.raises(UserError, match="changed during the job"):
        score(str(copy), tmp_path / "store", mode=Overwriting(name="concat"))
    assert_same(score(tiny(), tmp_path / "store")[0], score(tiny(), None)[0])


@pytest.mark.parametrize("seed", range(4))
def test_damage_anywhere_is_computed_again(tiny, tmp_path, seed):
    rng, (expected, _) = Random(seed), score(tiny(), tmp_path)
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        content = bytearray(path.read_bytes())
        place = rng.randrange(len(content))
        content[place] ^= 1
        path.write_bytes(content[:place] if seed % 2 else content)
    trials, effort = score(tiny(), tmp_path)
    assert_same(trials, expected)
    assert effort.reused_trials == 0
    assert score(tiny(), tmp_path)[1].scored_trials == 0


def test_a_full_disk_stops_the_job_and_keeps_what_was_stored(tiny, tmp_path, monkeypatch):
    writes = iter(range(8))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    mode = finetune("full", steps=1)
    with monkeypatch.context() as patch:
        patch.setattr("ife.store.cache._SECONDS_BETWEEN_PIECES", 0)
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(UserError, match=r"No space left.*the same command"):
            score(tiny(), tmp_path, ITEMS[:200], mode)
    assert not list(tmp_path.rglob("*.part"))
    trials, effort = score(tiny(), tmp_path, ITEMS[:200], mode)
    assert 0 < effort.reused_trials < 800
    assert_same(trials, score(tiny(), None, ITEMS[:200], mode)[0])


def rows_of(units):
    scores = TokenScores(np.zeros(12), range(12))
    return to_rows([UnitScores(unit, [scores] * len(unit.targets)) for unit in units], {})


def test_writers_at_once_lose_nothing(tmp_path):
    units = [Unit(f"prime {n}", ("one", "other")) for n in range(50)]
    rows = rows_of(units)

    def write(start):
        cache = Store(dir=tmp_path).cache("any", {}, {}, [])
        cache.add(rows.slice(start, 2))  # each row twice over, from different writers
        cache.save()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(len(rows))))
    assert len(Store(dir=tmp_path).cache("any", {}, {}, units).rows) == 2 * len(rows) - 1


def test_reading_takes_memory_for_the_job_and_not_for_the_store(tmp_path):
    targets = tuple(f"The target {n}." for n in range(1000))
    for piece in range(20):
        cache = Store(dir=tmp_path).cache("any", {}, {}, [])
        cache.add(rows_of([Unit(f"The prime {piece}, {n}.", targets) for n in range(10)]))
        cache.save()
    wanted = [Unit(f"The prime {piece}, 3.", targets[:2]) for piece in range(20)]
    usual, counting = pa.default_memory_pool(), COUNTING_POOL
    pa.set_memory_pool(counting)
    try:
        rows = Store(dir=tmp_path).cache("any", {}, {}, wanted).rows
    finally:
        pa.set_memory_pool(usual)
    assert len(rows) == 40
    assert 0 < counting.max_memory() < 20 * cache.rows.nbytes / 4


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_the_same_command_resumes(tiny, tmp_path, stop):
    command = f"model.name={tiny()}", "wandb.mode=disabled", BLANK_FIGURES, *SMALL, *faulty("hang")
    command += (f"+mode.pause={5 * (stop == signal.SIGKILL)}",)
    process = start_command(tmp_path, *command)
    wait_until((tmp_path / "happened-hang").exists)
    if stop == signal.SIGKILL:  # it has had no warning, so this shows that pieces come by the clock
        wait_until(lambda: len({path.parent for path in tmp_path.rglob("*.parquet")}) == 2)
    process.send_signal(stop)
    stopped = finish(process)
    assert stopped.returncode == {signal.SIGKILL: -9, signal.SIGINT: 130}[stop]
    assert "Traceback" not in stopped.stderr
    assert len(scored_primes(tmp_path)) == PRIMES_BEFORE_FAULT

    assert run_command(tmp_path, *command).returncode == 0
    assert len(scored_primes(tmp_path)) == len(set(scored_primes(tmp_path))) == 88
    folder = job_folders(tmp_path)[-1]
    assert_same(pd.read_parquet(folder / "trials.parquet"), score(tiny(), None, ITEMS)[0])
    work = record_of(folder)["work"]
    assert work["reused_trials"] + work["scored_trials"] == 4 * len(ITEMS)


def test_users_see_the_size_and_can_bypass_the_store(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    score(tiny(), None)
    assert not list(tmp_path.iterdir())
    score(tiny(), ".ife-store", mode=finetune("lora", steps=1))
    listing = subprocess.run([sys.executable, "-m", "ife.store"], capture_output=True, text=True)
    tuned, unprimed, total = listing.stdout.splitlines()
    assert f"{tiny()} float32 finetune update=lora steps=1" in tuned
    assert unprimed.endswith("unprimed")
    size = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert float(total.split()[0]) == pytest.approx(size / 1e6, abs=0.006)


@pytest.mark.parametrize("mode", ["concat", "finetune"])
def test_a_store_of_format_1_still_answers(tmp_path, monkeypatch, mode):
    """tests/released holds what version 0.2 wrote. Never write it again."""
    from tests.test_configs import build

    released = PAIRS.parent / "released"
    folder = shutil.copytree(released / "store-1", tmp_path / "store")
    monkeypatch.delattr(LocalModel, "load")
    monkeypatch.setattr("ife.studies.priming.measure.drift_units", lambda _: [])  # it has none
    groups = build(f"mode={mode}", "model.device=cpu")
    trials, _ = score(
        groups["model"], folder, file_corpus(path=PAIRS).build().items, groups["mode"]
    )
    expected = pd.read_parquet(released / f"run-1-{mode}" / "trials.parquet")
    assert_same(trials[expected.columns], expected)
