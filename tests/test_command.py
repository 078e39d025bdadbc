"""The command, in real processes."""

import json
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

from tests.blank_figures import BLANK_FIGURES
from tests.command import SMALL, job_folders, read_wandb, record_of, run_command
from tests.conftest import GPT2, ROOT
from tests.slow_reference import SlowModel
from tests.test_corpus_file import PAIRS


@pytest.fixture(scope="module")
def gpt2_job(tmp_path_factory):
    home = tmp_path_factory.mktemp("job")
    process = run_command(home, *SMALL)
    assert process.returncode == 0, process.stderr
    (folder,) = job_folders(home / "outputs")
    return folder, process


def test_a_job_leaves_its_tables(gpt2_job):
    folder, _ = gpt2_job
    trials = pd.read_parquet(folder / "trials.parquet")
    pd.testing.assert_frame_equal(pd.read_csv(folder / "trials.csv"), trials)
    assert " ".join(trials.columns[:10]) == (
        "item prime_group prime_structure prime target_group target_structure target "
        "logp logp_unprimed prime_logp"
    )
    assert trials.groupby("item").size().tolist() == [4] * 22 * 21
    slow = SlowModel(GPT2)
    for row in trials.sample(8, random_state=0).itertuples():
        assert row.logp == pytest.approx(slow.logp(row.target, row.prime), abs=1e-3)
        assert (f" {row.target_preposition} " in row.target) == (row.target_structure == "PD")
        assert (f" {row.prime_preposition} " in row.prime) == (row.prime_structure == "PD")

    fits = pd.read_csv(folder / "fits.csv", index_col=["statistic", "condition"])
    assert list(fits.index) == [
        (statistic, condition)
        for statistic in ("published", "unprimed", "adjusted", "log_odds", "controlled")
        for condition in ("PD-PD", "DO-PD")
    ]
    assert " ".join(fits.columns) == (
        "slope intercept se ci_low ci_high p r2 rmse n "
        "bootstrap_se bootstrap_ci_low bootstrap_ci_high permutation_p"
    )
    bias = pd.read_csv(folder / "groups.csv", index_col="group")["bias"]
    assert len(bias) == 22
    assert bias["give"] < bias["take"]


def test_a_job_tells_how_it_went(gpt2_job):
    folder, process = gpt2_job
    record = record_of(folder)
    assert (record["format_version"], record["status"]) == (1, "finished")
    assert (record["model"]["dtype"], record["scoring"]["path"]) == ("float32", "tree")
    assert record["priming_effect"]["ci_low"] > 0
    assert record["timings"]["total"] > record["timings"]["scoring"]
    assert record["verdict"]["words"] in " ".join(process.stdout.split())
    assert str(folder / "report.html") in process.stdout

    page = (folder / "report.html").read_text(encoding="utf-8")
    assert record["verdict"]["words"] in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert {path.name for path in (folder / "figures").iterdir()} == {
        f"{name}.{kind}"
        for name in ("prime_bias", "verb_bias", "regions", "error_signals")
        for kind in ("pdf", "png")
    }


def test_without_an_account_wandb_logs_offline(gpt2_job):
    folder, _ = gpt2_job
    (run,) = (folder / "wandb").glob("offline-run-*")
    logged = read_wandb(run)
    assert logged["state"] == "finished"
    assert logged["config"]["model.id"] == GPT2
    assert logged["summary"]["progress/fraction"] == 1
    for fit in pd.read_csv(folder / "fits.csv").itertuples():
        key = f"{fit.statistic}/{fit.condition}/slope"
        assert logged["summary"][key] == pytest.approx(fit.slope)
    assert len(list(run.glob("files/media/**/*.png"))) == 4
    tables = [json.loads(path.read_text()) for path in run.glob("files/media/table/*.json")]
    assert sorted(len(table["data"]) for table in tables) == [2, 10, 11, 22, 88]


def test_a_folder_used_twice_loses_and_mixes_nothing(gpt2_job, tmp_path):
    first = gpt2_job[0]
    folder = shutil.copytree(first, tmp_path / "twice", ignore=lambda *_: ["wandb"])
    assert run_command(tmp_path, "seed=oops", f"hydra.run.dir={folder}").returncode == 1
    assert record_of(folder)["status"] == "failed"
    assert not list(folder.glob("*.csv"))
    (aside,) = folder.glob("earlier-*")
    for name in ("trials.csv", "fits.csv", "run.json", "report.html", "figures/verb_bias.pdf"):
        assert (aside / name).read_bytes() == (first / name).read_bytes()


@pytest.fixture
def gated_hub():
    """Answers every request as the hub does for a gated model."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_sweep_goes_on_past_a_gated_model(tmp_path, tiny, gated_hub):
    process = run_command(
        tmp_path,
        "-m",
        "model=llama2-7b",
        f"model.name=meta-llama/Llama-2-7b-hf,{tiny()}",
        "mode=concat,finetune",
        BLANK_FIGURES,
        *SMALL,
        HF_ENDPOINT=gated_hub,
        HF_HOME=str(tmp_path / "hub"),
    )
    assert process.returncode == 1
    assert "Traceback" not in process.stdout + process.stderr
    advice = "Request access at https://huggingface.co/meta-llama/Llama-2-7b-hf"
    assert sum(advice in line for line in process.stderr.splitlines()) == 2
    statuses = ["failed", "failed", "finished", "finished"]
    assert [line.split()[3] for line in process.stdout.splitlines()[-4:]] == statuses
    folders = job_folders(tmp_path / "multirun")
    assert [record_of(folder)["status"] for folder in folders] == statuses
    assert all(len(list(folder.glob("wandb/offline-run-*"))) == 1 for folder in folders)
    trials = pd.read_csv(folders[3] / "trials.csv")
    assert (trials["prime_loss_after"] < trials["prime_loss_before"]).all()


def test_a_diverged_job_leaves_no_table_and_the_next_is_unharmed(tmp_path, tiny):
    process = run_command(
        tmp_path,
        *("-m", f"model.name={tiny()}", "corpus=file", f"corpus.path={PAIRS}"),
        *("mode=finetune", "mode.update=full", "optimizer.lr=1e30,0", "wandb.mode=disabled"),
        BLANK_FIGURES,
    )
    assert process.returncode == 1
    diverged, unharmed = job_folders(tmp_path)
    assert "diverged" in record_of(diverged)["error"]
    assert not list(diverged.glob("*.csv"))
    trials = pd.read_csv(unharmed / "trials.csv")
    assert trials["logp"].to_numpy() == pytest.approx(trials["logp_unprimed"], abs=1e-4)


def test_one_verb_still_gives_trials_and_users_text_stays_text(tmp_path, tiny):
    verb, sentence = "<script>$\\x$", "=HYPERLINK(1) gave it."
    header = PAIRS.read_text(encoding="utf-8").partition("\n")[0]
    (tmp_path / "own.csv").write_text(f"{header}\n{verb},{sentence},B.,@c,D.,E.\n")
    process = run_command(tmp_path, f"model.name={tiny()}", "corpus=file", "corpus.path=own.csv")
    assert process.returncode == 0, process.stderr
    assert "at least 3 prime verbs" in " ".join(process.stdout.split())
    (folder,) = job_folders(tmp_path)
    assert set(pd.read_parquet(folder / "trials.parquet")["prime"]) == {sentence, "B."}
    spreadsheet = pd.read_csv(folder / "trials.csv")
    assert set(spreadsheet["prime"]) == {f"'{sentence}", "B."}
    assert set(spreadsheet["target_group"]) == {"'@c"}
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("model=gpt5", "no model=gpt5. Choose from api,"),
        ("mode.stepz=3", "mode.stepz is not a setting"),
        ("mode=concat,finetune", "Add -m"),
        ("corpus.path=a(b", "Cannot read 'corpus.path=a(b'"),
        ("model=hf", "model.name has no value"),
        ("+colour=red", "colour is not a setting"),
        ("+corpus.size=3", "corpus.size is not a setting"),
        ("seed=abc", "seed=abc"),
        ("corpus.targets_per_verb=0", "corpus.targets_per_verb=0"),
        ("wandb.mode=on", "wandb.mode=on"),
        ("corpus=file corpus.path=absent.csv", "Cannot read absent.csv"),
        ("wandb.mode=online", "wandb login"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, named):
    process = run_command(tmp_path, *arguments.split())
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert named in line


def test_wrong_values_are_named_before_a_model_loads(tmp_path):
    """The model does not exist, so any attempt to load it would be the error."""
    common = ["-m", "model.name=./absent", "mode=finetune", "wandb.mode=disabled"]
    wrong = {
        "mode.update=lora,half": "mode.update=half: it should be 'lora' or 'full'",
        "optimizer.lr=null,-1": "optimizer.lr=-1",
        "mode.filler=null,absent.txt": "Cannot read absent.txt",
        "model.dtype=auto,int4": "model.dtype=int4",
    }
    errors = run_command(tmp_path, *common, *wrong).stderr.splitlines()
    assert len(errors) == 16
    assert "neither a folder nor a model" in errors[0]
    for index, named in enumerate(reversed(wrong.values())):
        assert named in errors[2**index]


def test_full_updates_refuse_16_bits(tmp_path):
    process = run_command(tmp_path, "mode=finetune", "mode.update=full", "model.dtype=bfloat16")
    assert "lost to rounding in bfloat16" in process.stderr


def test_a_users_config_is_never_silently_ignored(tmp_path):
    (tmp_path / "mine" / "corpus").mkdir(parents=True)
    (tmp_path / "mine" / "corpus" / "pronoun.yaml").write_text("targets_per_verb: 2\n")
    assert "built-in config's name" in run_command(tmp_path, "--config-dir", "mine").stderr


def test_help_lists_the_groups_without_importing_torch(tmp_path):
    process = run_command(tmp_path, "--help", python=(sys.executable, "-X", "importtime"))
    assert process.returncode == 0
    for text in (
        "mode: concat, finetune, vector",
        "llama2-70b",
        "optimizer: adam, adamw, sgd",
        "-m model=",
    ):
        assert text in process.stdout
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "hydra" in imported
    assert not imported & {"torch", "pandas", "wandb"}


def test_it_runs_from_a_wheel_outside_the_checkout(tmp_path, tiny):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, ROOT]
    subprocess.run(install, check=True, capture_output=True)
    settings = f"model={tiny('gpt2')}", "corpus=nopronoun", "wandb.mode=disabled", *SMALL
    process = run_command(tmp_path, "-m", *settings, PYTHONPATH=str(site))
    assert process.returncode == 0, process.stderr
    (folder,) = job_folders(tmp_path / "multirun")
    assert str(site / "ife" / "conf") in (folder / ".hydra" / "hydra.yaml").read_text()
    assert (site / "ife" / "modes" / "finetune" / "filler.txt").is_file()
    assert Path(folder / "report.html").is_file()


@pytest.mark.parametrize(
    ("name", "unwanted"), [("analyse_trials", {"torch", "numpy"}), ("load_model", {"torch"})]
)
def test_naming_a_function_imports_no_library_that_it_may_not_need(name, unwanted):
    code = f"import sys, ife; ife.{name}; print(*sys.modules)"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert not unwanted & set(process.stdout.decode().split())
