"""The examples in the docs run, and their links lead somewhere."""

import re
import shutil
import subprocess
import sys

import pytest

import ife
from tests.conftest import GPT2, ROOT
from tests.settings import file_corpus
from tests.slow_reference import SlowModel
from tests.test_configs import build
from tests.test_corpus_file import PAIRS
from tests.test_scored import read

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples("python.md", "python")), names)
    expected = [SlowModel(GPT2).logp(target, prime) for prime, target in names["pairs"]]
    assert names["scores"]["logp"].tolist() == pytest.approx(expected, abs=1e-3)
    assert (len(names["hardest"]), len(names["change"])) == (3, 64)
    before, after = (each["logp"].tolist() for each in names["history"])
    assert before == pytest.approx(expected, abs=1e-3)
    assert after != pytest.approx(expected, abs=0.01)
    assert (tmp_path / "capitals.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "runs" / "tuned" / "report.html").is_file()


def test_the_dutch_alternation(tmp_path):
    (tmp_path / "dutch.yaml").write_text(*examples("corpora.md", "yaml"), encoding="utf-8")
    settings = f"corpus.alternation={tmp_path / 'dutch.yaml'}", "corpus.targets_per_verb=10"
    settings += "corpus=alternation", "corpus.fillers=1"
    # The seed decides which determiner a noun takes.
    items = [
        i for seed in range(6) for i in build(*settings, f"seed={seed}")["corpus"].build().items
    ]
    text = " ".join(s for item in items for s in (*item.exposures, *item.target.sentences)).lower()
    assert len(items) == 6 * 4 * 10 * 3
    assert all(phrase in text for phrase in ("het boek", "een brief", "aan de", "sliep."))
    assert "de boek" not in text


def test_the_stimulus_files(tmp_path):
    sizes = []
    *stimuli, scored = examples("stimuli.md", "csv")
    for content in stimuli:
        (tmp_path / "my.csv").write_text(content, encoding="utf-8")
        sizes.append(len(file_corpus(path=tmp_path / "my.csv").build().items))
    assert sizes == [8, 1, 1, 2]
    (tmp_path / "my.csv").write_text(scored, encoding="utf-8")
    assert list(read(tmp_path / "my.csv")[0]["file_item"]) == ["a1"] * 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_ci_runs_the_readmes_test_command_and_installs_no_package_of_its_own():
    script = (ROOT / ".ci" / "run").read_text()
    commands = [line for line in script.splitlines() if not line.startswith("#")]
    assert "./with-env pytest" in commands
    assert "\n./with-env pytest " in (ROOT / "README.md").read_text(encoding="utf-8")
    assert not re.search(r"\b(pip|uv|conda|micromamba|python3-\w+|export)\b", "\n".join(commands))


@pytest.mark.usefixtures("blank_figures")
def test_the_example_of_a_new_mode(tiny, tmp_path, monkeypatch):
    (module,), (config,) = (examples("development.md", kind)[-1:] for kind in ("python", "yaml"))
    (tmp_path / "my-conf" / "mode").mkdir(parents=True)
    (tmp_path / "my-conf" / "mode" / "quoted.yaml").write_text(config)
    (tmp_path / "quoted.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    model, corpus = ife.load_model(tiny()), {"name": "file", "path": PAIRS}
    for lead_in, reused in (("She said:", 0), ("He wrote:", 0), ("She said:", 20)):
        mode = {"name": "quoted", "lead_in": lead_in}
        result = ife.run_experiment(model, corpus, mode, config_dir="my-conf")
        assert result.record["mode"].items() >= mode.items()
        assert result.record["work"]["reused_trials"] == reused
    slow = SlowModel(tiny())
    for row in result.trials[::3].itertuples():
        expected = slow.logp(row.target, f'She said: "{row.prime}"'), slow.logp(row.prime)
        assert (row.logp, row.prime_logp) == pytest.approx(expected, abs=1e-3)
    (tmp_path / "quoted.py").write_text(module.replace("{self.lead_in} ", "{self.lead_in} so, "))
    del sys.modules["quoted"]
    edited = ife.run_experiment(model, corpus, "quoted", config_dir="my-conf")
    assert edited.record["work"]["reused_trials"] == 0


def test_with_env_leaves_an_older_pythons_environment_as_it_is(tmp_path):
    for name in ("with-env", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    python = tmp_path / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\nexit 1\n")  # as an older one answers the check of its version
    python.chmod(0o755)
    process = subprocess.run([tmp_path / "with-env", "true"], capture_output=True, text=True)
    assert process.returncode == 1
    assert "Remove or rename that folder" in process.stderr
    assert list(python.parent.iterdir()) == [python]
