"""A model behind a completions server."""

import re
import signal

import pandas as pd
import pytest

from ife.modes.concat import Concat
from ife.records import Item, Request, Twins, UserError
from tests.command import SMALL, job_folders, record_of, run_command, start_command, wait_until
from tests.completion_server import serving
from tests.conftest import GPT2
from tests.scoring import ITEMS, assert_same, score
from tests.settings import file_corpus, local_model, server_model
from tests.slow_reference import SlowModel
from tests.test_corpus_file import PAIRS
from tests.test_tokenizers import NON_LATIN

KEY = "sk-never-to-be-seen-0123456789"


def api(server, **settings):
    return server_model(name="served", base_url=server.url, **settings)


def test_gpt2_through_a_faulty_server_equals_the_local_run_and_the_key_goes_nowhere(tmp_path):
    faults = {1: (429, "Slow down."), 24: (429, "Slow down."), 25: "slow", 27: (503, "Busy.")}
    with serving(GPT2, faults=faults) as server:
        process = run_command(
            tmp_path,
            *("model=api", "model.name=gpt2", f"model.base_url={server.url}", "model.timeout=4"),
            *("model.batch_size=3", "model.concurrency=2", "corpus=file", f"corpus.path={PAIRS}"),
            OPENAI_API_KEY=KEY,
        )
    assert process.returncode == 0, process.stderr
    (folder,) = job_folders(tmp_path)
    expected, _ = score(GPT2, None, file_corpus(path=PAIRS).build().items)
    assert_same(pd.read_parquet(folder / "trials.parquet"), expected)
    assert record_of(folder)["scoring"] == {"path": "api"}

    for number in faults:
        refused_at, prompts = server.requests[number]
        again = next(when for when, sent in server.requests[number + 1 :] if sent == prompts)
        assert faults[number][0] != 429 or again - refused_at >= 2
    assert server.most_active == 2
    assert max(len(prompts) for _, prompts in server.requests) == 3
    assert server.keys == {f"Bearer {KEY}"}
    assert KEY not in process.stdout + process.stderr
    assert list(folder.glob("wandb/offline-run-*"))
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


@pytest.mark.parametrize("dialect", ["vllm", "sglang", "llama-cpp-python"])
def test_a_server_that_adds_its_own_bos_gets_no_second_one(tiny, dialect):
    with serving(tiny(), dialect) as server:
        assert_same(score(api(server), None, ITEMS[:4])[0], score(tiny(), None, ITEMS[:4])[0])


def test_a_server_that_hides_the_start_token_that_we_add():
    request = Request("The pilot sent the map.")
    with serving(GPT2, "llama-cpp-python") as server:
        ((scores,),) = api(server).load().score_each([[request]])
    assert scores.total == pytest.approx(server.model.logp(request.text), abs=1e-3)


def test_tokens_are_divided_as_they_are_locally(tiny):
    requests = [Request(text, context) for text in NON_LATIN for context in ("", *NON_LATIN[:2])]
    english = Request("The pilot sent the map.", "A chef left.")
    with serving(tiny()) as server:
        ((*served, last),) = api(server).load().score_each([[*requests, english]])
    expected = [SlowModel(tiny()).logp(r.text, r.context) for r in requests]
    assert [scores.total for scores in served] == pytest.approx(expected, abs=1e-3)
    assert last.ends == local_model(name=tiny()).load().score([english])[0].ends


def test_the_token_count_comes_before_the_run(tiny):
    with serving(tiny()) as server:
        with pytest.raises(UserError, match="token_limit") as caught:
            score(api(server, token_limit=0), None, ITEMS[:150])
        sampling = server.tokens
        score(api(server), None, ITEMS[:150])
    promised = int(re.search(r"about ([\d,]+) tokens", str(caught.value))[1].replace(",", ""))
    assert promised == pytest.approx(server.tokens - 2 * sampling, rel=0.1)
    assert sampling < promised / 10


def test_the_store_resumes_tells_models_apart_and_outlives_the_server(tiny, tmp_path):
    with serving(tiny(), faults=dict.fromkeys(range(56, 66), (500, "Gone."))) as server:
        model = api(server, max_retries=0, batch_size=8, concurrency=1)
        with pytest.raises(UserError, match="Gone"):
            score(model, tmp_path, ITEMS[:80])
        server.faults = {}
        first, effort = score(model, tmp_path, ITEMS[:80])
        assert 0 < effort.reused_trials < 320
        server.model = SlowModel(tiny("qwen3"))
        second, effort = score(model, tmp_path, ITEMS[:80])
        assert effort.reused_trials == 0
        server.faults = {"all": (404, "It has been deprecated.")}
        assert score(model, tmp_path, ITEMS[:80])[1].reused_trials == 320
    assert_same(first, score(tiny(), None, ITEMS[:80])[0])
    assert_same(score(model, tmp_path, ITEMS[:80])[0], second)
    with pytest.raises(UserError, match="Cannot reach"):
        score(model, tmp_path, ITEMS[80:90])


@pytest.mark.parametrize(
    ("dialect", "fault", "named"),
    [
        ("llama.cpp", None, "does not give the prompt's log-probs for served. Nor does llama.cpp"),
        ("vllm", (500, "Only no echo is supported"), "does not give the prompt"),
        ("vllm", (404, "The model `served` has been deprecated."), "served is retired"),
        ("vllm", (404, "No such model."), "does not serve served"),
        ("vllm", (401, f"Incorrect key {KEY[:12]}..."), "Check the key in OPENAI_API_KEY"),
        ("vllm", (500, f"Crashed on {KEY}"), r"Crashed on \*\*\*"),
        ("vllm", (429, "No quota."), "keeps limiting"),
        ("vllm", (200, "Not a completion."), "did not answer each"),
    ],
)
def test_a_server_that_cannot_serve_is_refused_by_name(tiny, monkeypatch, dialect, fault, named):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with (
        serving(tiny(), dialect, {"all": fault}) as server,
        pytest.raises(UserError, match=named) as caught,
    ):
        score(api(server, max_retries=0), None)
    assert KEY[:12] not in str(caught.value)


def test_a_server_that_changes_its_model_during_a_job_stops_it(tiny, tmp_path):
    class Swapping(Concat):
        def score(self, model, units, corpus):
            server.model = SlowModel(tiny("qwen3"))
            return super().score(model, units, corpus)

    with serving(tiny()) as server, pytest.raises(UserError, match="changed its model"):
        score(api(server), tmp_path, ITEMS[:4], Swapping(name="concat"))
    assert len(list(tmp_path.rglob("*.parquet"))) == 1  # the unprimed scores


def test_ctrl_c_ends_a_job_whose_server_stalls(tiny, tmp_path):
    with serving(tiny(), faults=dict.fromkeys(range(22, 99), "slow")) as server:
        settings = "model=api", "model.name=any", f"model.base_url={server.url}"
        process = start_command(tmp_path, *settings, "wandb.mode=disabled", *SMALL)
        wait_until(lambda: len(server.requests) > 22)
        process.send_signal(signal.SIGINT)
        assert process.wait(6) == 130


@pytest.mark.parametrize("url", ["http://127.0.0.1:80a/v1", "127.0.0.1:8000", "ftp://127.0.0.1"])
def test_a_mistyped_address_is_refused(url):
    with pytest.raises(UserError, match=r"model\.base_url"):
        server_model(name="any", base_url=url)


def test_a_wrong_start_token_is_refused():
    with serving(GPT2) as server, pytest.raises(UserError, match=r"Set model\.start_token"):
        api(server, start_token="<s>").load()


def test_a_trial_past_the_servers_context_is_refused_with_its_row(tiny):
    long = Item(Twins("a", ("B " * 99 + "b.", "C.")), ITEMS[0].target, "my.csv, line 9")
    with serving(tiny()) as server, pytest.raises(UserError, match=r"my.csv, line 9: .* too long"):
        score(api(server), None, [*ITEMS[:20], long])


def test_a_key_goes_to_another_machine_only_when_it_is_named(tiny, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr("ife.backends.server.settings._THIS_MACHINE", ())
    with serving(tiny()) as server:
        api(server).load()
        assert server.keys == {"Bearer none"}
        api(server, key_variable="OPENAI_API_KEY").load()
        assert f"Bearer {KEY}" in server.keys


def test_davinci_needs_a_key_and_cannot_be_fine_tuned(tmp_path):
    process = run_command(tmp_path, "-m", "model=davinci-002", "mode=concat,finetune")
    no_key, no_tuning = process.stderr.splitlines()
    assert "Put it in the variable OPENAI_API_KEY" in no_key
    assert "davinci-002 is reached over HTTP, which allows no fine-tuning" in no_tuning
