"""A job touches only what it wrote, and what it makes to be shared tells of nobody."""

import json
import platform
import shutil
import struct
from contextlib import suppress
from pathlib import Path
from random import Random

import pandas as pd
import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import ife
from ife.report.dashboard.page import write_dashboard
from ife.run.config import compose_job
from ife.run.job import run_job, starting_run
from ife.runs.files import LOGS, RESULTS
from ife.runs.sharing import shareable
from tests.command import record_of, run_command
from tests.conftest import ROOT, small
from tests.test_corpus_file import PAIRS


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps({"mine": name}))
    return contents(folder)


def test_a_users_files_stay_as_they_are_however_often_their_folder_is_used(experiment, tmp_path):
    shutil.copy(PAIRS, tmp_path)
    theirs = plant(tmp_path, "participants.csv", "figures/mine.png", "notes.json")
    corpus = {"name": "file", "path": tmp_path / "pairs.csv"}
    first = experiment(corpus, folder=tmp_path).record["files"]
    assert contents(tmp_path).keys() == {*theirs, *first}
    assert set(first) <= {*LOGS, *RESULTS}  # or a clash would be found only after the scoring
    experiment(corpus, folder=tmp_path)
    (earlier,) = tmp_path.glob("earlier-*")
    assert contents(earlier).keys() == set(first)
    assert contents(tmp_path).items() >= theirs.items()


@pytest.mark.parametrize("name", ["run.json", "primes.csv", "figures/regions.pdf", "figures"])
def test_a_folder_where_a_result_would_replace_a_file_is_refused(experiment, tmp_path, name):
    theirs = plant(tmp_path, name)
    with pytest.raises(ife.UserError, match=f"{name} is not from a run"):
        experiment(small(), folder=tmp_path)
    assert contents(tmp_path) == theirs


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("run.log", "hydra.run.dir"),
        (".hydra/config.yaml", "hydra.run.dir"),
        ("multirun.yaml", "-m hydra.sweep.dir"),
    ],
)
def test_nor_does_hydra_touch_it(tmp_path, name, setting):
    theirs = plant(tmp_path / "mine", name)
    process = run_command(tmp_path, *f"{setting}=mine".split())
    assert (process.returncode, name in process.stderr) == (1, True)
    assert contents(tmp_path / "mine") == theirs


def test_an_input_is_never_moved(experiment, tmp_path):
    shutil.copytree(ROOT / "tests" / "released" / "run-1-concat", tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    with pytest.raises(ife.UserError, match="both read by this job and replaced"):
        experiment(small(), study={"norms": tmp_path / "groups.csv"}, folder=tmp_path)
    with pytest.raises(ife.UserError, match="both read by this job and replaced"):
        ife.analyse_trials(tmp_path, folder=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.usefixtures("blank_figures")
def test_a_record_cannot_claim_files_outside_its_folder(experiment, tmp_path):
    theirs = plant(tmp_path, "thesis.tex")
    record = experiment(small(), folder=tmp_path / "run").record
    record["files"] += ["../thesis.tex", str(tmp_path / "thesis.tex")]
    (tmp_path / "run" / "run.json").write_text(json.dumps(record))
    experiment(small(), folder=tmp_path / "run")
    assert contents(tmp_path).items() >= theirs.items()


def test_a_dashboard_replaces_only_a_dashboard(tmp_path):
    released = [ROOT / "tests" / "released"]
    for _ in range(2):
        write_dashboard(released, tmp_path / "ours.html")
    for page, name in (("a.html", "a.html"), ("b.html", "b-table1.tex")):
        before = plant(tmp_path, name)
        with pytest.raises(ife.UserError, match=f"{name} is not from a dashboard"):
            write_dashboard(released, tmp_path / page)
        assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/home/ada/Doe, Jane/my items.csv", "my items.csv"),
        ("C:\\Users\\ada\\items.csv", "items.csv"),
        ("~/models/tuned/", "tuned"),
        ("../../ada/items.csv", "items.csv"),
        ("/home/ada", "~"),
        ("http://gpu17.lab:8000/v1", "http://server/v1"),
        ("Cannot read /Users/Ada L/a.csv: no. See /tmp/x/b.", "Cannot read a.csv: no. See b."),
        ("OSError(2, '/home/ada/x')", "OSError(2, 'x')"),
        *((same, same) for same in ("openai-community/gpt2", "{a} / {b} / {c}", "and/or/not")),
    ],
)
def test_what_is_cut_from_a_shared_text(text, shared):
    assert shareable(text) == shared


def test_a_condition_loses_its_paths_too():
    assert shareable({"where": "source == '/home/ada/a.csv'"}) == {"where": "source == 'a.csv'"}


@pytest.mark.parametrize("stimuli", [False, True])
def test_nothing_shared_tells_of_its_author(tiny, tmp_path, monkeypatch, stimuli):
    home = tmp_path / "ada-lovelace"
    model = shutil.copytree(tiny(), home / "tuned")
    shutil.copy(PAIRS, home)
    plant(home, "run/participants.csv")
    for variable in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "staged"))
    settings = {"model.name": model, "corpus.path": home / "pairs.csv", "store.dir": home / "store"}
    settings |= {"wandb.mode": "offline", "wandb.stimuli": stimuli}
    settings |= {"study.where": "prime != 'A chef gave me nothing.'"}
    for folder, change in (("run", {}), ("failed", {"corpus.path": home / "absent.csv"})):
        config = compose_job({"corpus": "file"}, settings | change)
        with suppress(ife.UserError), starting_run(config, home / folder) as run:
            run_job(config, run)
    wandb.teardown()
    assert record_of(home / "run")["model"]["name"] == str(model)

    records = logged_records(next(home.glob("run/wandb/offline-run-*/*.wandb")))
    entries = [entry for each in records for entry in each.artifact.manifest.contents]
    uploads = {entry.path: Path(entry.local_path).read_bytes() for entry in entries}
    assert ("trials.parquet" in uploads, "report.html" in uploads) == (stimuli, stimuli)
    assert {"fits.csv", "groups.csv", "run.json"} <= uploads.keys()
    assert "participants.csv" not in uploads
    sent = [*uploads.values(), *contents(next(home.glob("run/wandb/offline-run-*/files"))).values()]
    sent += [each.SerializeToString() for each in records if not each.HasField("artifact")]
    assert any(b"A chef gave me" in content for content in sent) == stimuli

    pages = [
        home / "run" / "report.html",
        *write_dashboard([home], tmp_path / "out" / "d.html").files,
    ]
    shared = [*sent, *(path.read_bytes() for path in pages)]
    for secret in (home.name, str(tmp_path), str(ROOT)):
        assert not [content[:200] for content in shared if secret.encode() in content]
    assert not [each for each in records if f'"{platform.node()}"' in str(each)]


def logged_records(path):
    """W&B keeps what it would send as a LevelDB log: blocks of chunks, each with a header."""
    content, place, records = path.read_bytes(), 7, []
    while place + 7 <= len(content):
        if (left := -place % 32768) and left < 7:
            place += left
        _, length, kind = struct.unpack_from("<IHB", content, place)
        if kind in (1, 2):  # a whole record, or its first chunk
            records.append(b"")
        records[-1] += content[place + 7 : place + 7 + length]
        place += 7 + length
    return list(map(Record.FromString, records))


@pytest.mark.usefixtures("blank_figures")
def test_two_folders_of_one_name_are_two_models(experiment, tiny, tmp_path):
    modes = {"llama": "concat", "granite": "vector"}
    for architecture, mode in modes.items():
        shutil.copytree(tiny(architecture), tmp_path / "model", dirs_exist_ok=True)
        model = ife.load_model(tmp_path / "model")
        ife.run_experiment(model, small(), mode, store=None, folder=tmp_path / "runs" / mode)
    dashboard = write_dashboard([tmp_path / "runs"], tmp_path / "d.html")
    assert dashboard.table["label"].str.contains("digest=").all()
    assert pd.read_csv(tmp_path / "d-agreement.csv").empty

    experiment(small(), model=tiny("granite"), folder=tmp_path / "runs" / "a copy")
    write_dashboard([tmp_path / "runs"], tmp_path / "d.html")
    assert len(pd.read_csv(tmp_path / "d-agreement.csv"))


@pytest.fixture(scope="module")
def two_runs(experiment, tmp_path_factory):
    root = tmp_path_factory.mktemp("two")
    for mode in ("concat", "vector"):
        experiment(small(), mode, folder=root / mode)
    return root


@pytest.mark.parametrize("is_released", [False, True])
@pytest.mark.parametrize("name", ["fits.csv", "groups.csv", "trials.parquet"])
def test_a_damaged_table_costs_one_run(two_runs, tmp_path, name, is_released):
    source = ROOT / "tests" / "released" if is_released else two_runs
    runs = shutil.copytree(source, tmp_path / "runs", ignore=lambda *_: ["run-1-norms"])
    path = min(runs.glob(f"*/{name}"))
    whole, rng = path.read_bytes(), Random(0)
    for cut in (0, len(whole) - 3, whole.index(b"\n") + 1, whole.rindex(b"\n", 0, -1) + 1):
        path.write_bytes(whole[:cut])
        assert write_dashboard([runs], tmp_path / "d.html", with_figures=False).statuses == {
            "finished": 1,
            "unreadable": 1,
        }
    for junk in (b"x", b",", b"inf", b'"', b"\xff", b"1e999"):
        place = rng.randrange(len(whole))
        path.write_bytes(whole[:place] + junk + whole[place + 1 :])
        assert (
            write_dashboard([runs], tmp_path / "d.html", with_figures=False).statuses["finished"]
            >= 1
        )
