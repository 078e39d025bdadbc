"""Which jobs a command line makes. They run in this process, and do nothing."""

import os
import sys

import pytest

from ife.run import command
from ife.run.config import resolved

FIVE = "-m mode=concat,finetune optimizer.lr=1e-4,1e-3 mode.steps=5,10"


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "HYDRA_FULL_ERROR", "1")
    monkeypatch.setattr("ife.run.sweep._compare", lambda *_: None)
    for module in ("hydra.core.utils", "hydra._internal.hydra"):  # pytest keeps its own logging
        monkeypatch.setattr(f"{module}.configure_log", lambda *_: None)

    def run(line, *more):
        found = []

        def note(config, launch, swept):
            found.append(resolved(config) | {"swept": swept})
            return "done"

        monkeypatch.setattr(command, "_run", note)
        monkeypatch.setattr(sys, "argv", ["ife.run", *more, *line.split()])
        command.main("config")
        return found

    return run


def test_a_setting_applies_to_the_jobs_that_have_it(jobs, capsys):
    concat, *tuned = found = jobs(FIVE)
    grid = [(1e-4, 5), (1e-4, 10), (1e-3, 5), (1e-3, 10)]
    assert (concat["mode"]["name"], concat["optimizer"]["lr"]) == ("concat", None)
    assert [(job["mode"]["optimizer"]["lr"], job["mode"]["steps"]) for job in tuned] == grid
    assert [job["swept"] for job in found] == [
        {"mode": "concat"},
        *({"mode": "finetune", "optimizer.lr": lr, "mode.steps": steps} for lr, steps in grid),
    ]
    assert capsys.readouterr().out.splitlines()[-5].split() == [
        "0",
        "mode=concat",
        "finished",
        "done",
    ]


def test_so_does_a_single_value(jobs):
    line = "-m mode=concat,finetune optimizer=adam,sgd optimizer.momentum=0.5 mode.steps=3"
    concat, adam, sgd = jobs(f"{line} optimizer.betas=[0.5,0.6] mode.filler=")
    assert (adam["mode"]["steps"], adam["mode"]["filler"], sgd["mode"]["steps"]) == (3, "", 3)
    assert (adam["optimizer"]["betas"], sgd["optimizer"]["momentum"]) == ([0.5, 0.6], 0.5)
    assert (concat["swept"], sgd["swept"]) == (
        {"mode": "concat"},
        {"mode": "finetune", "optimizer": "sgd"},
    )


def test_equal_jobs_run_once(jobs):
    found = jobs("-m model=gpt2,openai-community/gpt2 mode=finetune optimizer.lr=1e-3,0.001,0.1")
    assert [job["optimizer"]["lr"] for job in found] == [1e-3, 0.1]


def test_a_key_added_to_the_optimizer_makes_no_further_concat_job(jobs):
    found = jobs("-m mode=concat,finetune +optimizer.amsgrad=true,false")
    assert [job["optimizer"].get("amsgrad") for job in found] == [None, True, False]


def test_a_model_is_a_choice_a_hub_id_or_a_folder(jobs, tmp_path):
    for name in ("tuned", "gpt2", "mine/model/lab"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "mine/model/lab/big.yaml").write_text("defaults: [/model/hf@_here_]\nname: ours\n")
    names = ["EleutherAI/pythia-160m", "./runs/checkpoint-500", "tuned", f"{tmp_path}/a (1), b"]
    typed = ["gpt2", "lab/big", *names[:-1], f"'{names[-1]}'"]
    expected = ["openai-community/gpt2", "ours", *names]
    found = jobs("--config-dir mine -m", f"model={','.join(typed)}", "model.dtype=bfloat16")
    assert [job["model"]["name"] for job in found] == expected
    assert {job["model"]["dtype"] for job in found} == {"bfloat16"}
    assert found[-1]["swept"] == {"model": "a (1), b"}
    alone = [jobs("--config-dir mine", f"model={name}")[0] for name in typed]
    assert [job["model"]["name"] for job in alone] == expected


def test_an_experiment_sweeps_without_the_flag(jobs):
    found = jobs("experiment=scale mode.steps=3")
    assert [job["mode"].get("steps") for job in found] == [*8 * [None], 3]
    assert found[-1]["swept"] == {"learner": "gpt2-lora"}
    found = jobs("experiment=table1 model=./mine hydra.sweeper.max_batch_size=1")
    assert [(job["model"]["name"], job["swept"]) for job in found] == [
        ("./mine", {"corpus": corpus}) for corpus in ("pronoun", "nopronoun")
    ]


@pytest.mark.parametrize(
    ("line", "named"),
    [
        (f"{FIVE} mode.stepz=3", "mode.stepz is not a setting of any job"),
        ("-m mode=concat,vector mode.steps=1,2", "mode.steps is not a setting of any job"),
        ("-m optimizer.lr=1e-4,1e-3", "Did you mean mode=finetune?"),
        ("-m seed=0,1 colour=red,blue", "colour is not a setting"),
        ("-m model=gpt2,gpt2-lrage", "no model=gpt2-lrage. Choose from api,"),
        ("-m model=api,./mine model.name=served", "model=./mine names the model already"),
        ("experiment=vector-map mode.steps=3", "mode.steps is not a setting"),
        ("-m mode.steps=a(b", "Cannot read 'mode.steps=a(b'"),
    ],
)
def test_a_mistake_stops_the_sweep_before_any_job(jobs, capsys, tmp_path, line, named):
    with pytest.raises(SystemExit, match="1"):
        jobs(line)
    (said,) = capsys.readouterr().err.splitlines()
    assert named in said
    assert not list(tmp_path.iterdir())
