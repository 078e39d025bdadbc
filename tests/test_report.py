"""A run's report gives the answer first."""

import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.text import Text

import ife
from ife.analysis.breakdown import prime_effects
from ife.report.opening import opening
from ife.report.priming import priming_findings
from ife.runs.labels import title_of
from tests.browser import opened
from tests.simulation import analyse, crossed_study, task_study
from tests.test_factors import mixed, trials_of


@pytest.mark.parametrize(
    ("slope", "noise", "words"),
    [
        (-0.1, 0.002, "a larger effect, so the inverse frequency effect is found"),
        (0, 0.002, "little or no extra effect, so the inverse frequency effect is absent"),
        (-0.015, 0.03, "cannot tell whether"),
    ],
)
def test_the_plain_answer_follows_the_verdict(slope, noise, words):
    trials = crossed_study(np.random.default_rng(0), 12, 4, slope, noise=noise)
    assert words in opening(analyse(trials)).answer


def test_reversed_priming_and_tasks_have_their_own_words():
    items = mixed(np.random.default_rng(0))
    answer = opening(analyse(trials_of(items.assign(priming=-items["priming"])))).answer
    assert answer.startswith("Priming is reversed")
    assert "points lower" in answer
    task = task_study(np.random.default_rng(0), true=0.1)
    assert "hard demonstration helps more" in opening(analyse(task, ("answer",))).answer
    results = analyse(task, ("answer",), by=["prime_answer_tokens"])
    assert list(results.by_factor.effects["level"]) == ["1", "2", "3"]
    assert results.by_factor.contrasts["contrast"].iloc[-1] == "demonstration minus control, at 3"


def test_the_title_has_the_swept_settings():
    config = {"model": {"name": "gpt2"}, "corpus": {"path": "my.csv"}, "study": {"name": "probes"}}
    record = {"config": config, "swept": {"model": "gpt2", "optimizer.lr": 1e-4}}
    assert title_of(record, with_swept=True) == "gpt2, probes, my.csv, optimizer.lr=0.0001"


def test_a_figure_finds_a_font_and_quotes_no_sentence():
    """Matplotlib's own STIX fonts have this kana, and its usual font does not."""
    items = mixed(np.random.default_rng(0))
    items["group"] = items["group"].map({"a": "の", "b": "My secret sentence."})
    results = analyse(trials_of(items), by=["group"])
    findings = priming_findings(results, None, prime_effects(results.pairs), {})
    texts = {text.get_text(): text for text in findings.figure("priming", "Title").findobj(Text)}
    fonts = (font_manager.findfont(family) for family in texts["の"].get_fontfamily())
    has_it = [bool(font_manager.get_font(path).get_char_index(ord("の"))) for path in fonts]
    assert has_it == [False, True]
    assert not any("secret" in text for text in texts)


def test_the_first_screen_of_a_laptop_has_the_question_the_answer_and_the_figure():
    trials = trials_of(mixed(np.random.default_rng(0)))
    result = ife.analyse_trials(trials, by="overlap")
    with opened(result.folder / "report.html") as page:
        page.set_viewport_size({"width": 1366, "height": 768})
        parts = ".question", ".example", ".verdict", "figure img"
        boxes = [page.locator(part).first.bounding_box() for part in parts]
        bottoms = [box["y"] + box["height"] for box in boxes]
        assert bottoms == sorted(bottoms)
        assert bottoms[-1] < 768
        assert "Zhou, Frank and McCoy" in page.inner_text("body")
