"""Other alternations, manipulations and tasks, as corpora."""

import csv
import re
from collections import Counter

import pytest

from ife.corpus.generated.alternation import BUILT_IN
from ife.records import UserError
from ife.run.job import describe_corpus
from tests.settings import generated_corpus
from tests.slow_reference import SlowModel
from tests.test_configs import build

FUNCTION_WORDS = {"to", "for", "was", "by", "that"}
CAPITALS = list(
    csv.reader(BUILT_IN["dative"].with_name("capitals.csv").read_text("utf-8").splitlines())
)


def words(*texts):
    return set(re.findall(r"\w+", " ".join(texts).lower())) - FUNCTION_WORDS


def corpus_of(*overrides):
    return build(*overrides)["corpus"].build()


def test_the_default_corpus_is_the_released_one():
    assert describe_corpus(corpus_of())["hash"].startswith("eaa41d7416d3")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "structures"), [("passive", ("passive", "active")), ("that", ("that", "zero"))]
)
def test_an_alternation_has_the_papers_design(name, structures, seed):
    corpus = corpus_of(f"corpus={name}", f"seed={seed}", "corpus.targets_per_verb=4")
    assert corpus.structures == structures
    assert list(Counter(item.target for item in corpus.items).values()) == [21] * 4 * 22
    for item in corpus.items:
        assert not words(*item.prime.sentences) & words(*item.target.sentences)
        marked, plain = item.target.sentences
        assert (" by " in marked or " that " in marked) and not FUNCTION_WORDS & set(plain.split())  # noqa: PT018


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["pronoun", "passive"])
def test_earlier_primes_fillers_and_neutral_primes_share_no_word_with_the_target(name, seed):
    common = f"corpus={name}", "corpus.targets_per_verb=4", f"seed={seed}"
    plain = corpus_of(*common)
    corpus = corpus_of(
        *common, "corpus.primes_in_a_row=3", "corpus.fillers=2", "corpus.neutral=true"
    )
    assert len({item.exposures for item in corpus.items}) == len({i.prime for i in plain.items})
    for item, alone in zip(corpus.items, plain.items, strict=True):
        assert (item.prime.sentences[:2], item.target) == (alone.prime.sentences, alone.target)
        assert not words(*item.exposures) & words(*item.target.sentences)
        rows = [exposure.split("\n") for exposure in item.exposures]
        assert tuple(row[2] for row in rows) == item.prime.sentences
        assert rows[0][3:] == rows[1][3:] == rows[2][3:]
        marked = [sum(bool(FUNCTION_WORDS & set(s.split())) for s in row) for row in rows]
        assert (marked, len(rows[0])) == ([3, 0, 0], 5)


@pytest.mark.parametrize("primes", [6, None])
@pytest.mark.parametrize("shared", ["verb", "noun"])
def test_a_lexical_boost_shares_one_word_and_no_other(shared, primes):
    items = (
        generated_corpus(shared=shared, targets_per_verb=12, primes_per_verb=primes).build().items
    )
    met = 21 if shared == "noun" else 3 if primes else 1
    assert list(Counter(item.target for item in items).values()) == [met] * 12 * 22
    for item in items:
        (common,) = words(*item.prime.sentences) & words(*item.target.sentences)
        assert (common == item.target.words["subject"]) == (shared == "noun")
        assert (item.prime.group == item.target.group) == (shared == "verb")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("{verb} by {agent}", "{verb} by {doer}", r"\{doer\} must be both"),
        ("agent: [person]", "agent: [robot]", "each class of agent"),
        ("agent: [person]", "agent: [person", r"line \d+: .*Correct the YAML"),
        ("  active:", "  other:", "needs one form, or one for each frame"),
        ("like: dative", "", "determiners: Field required"),
        ("like: dative", "like: dative\nnouns: {x: [agent, y]}", "'agent' is listed twice"),
    ],
)
def test_a_mistake_in_an_alternation_is_named(tmp_path, old, new, named):
    (tmp_path / "my.yaml").write_text(BUILT_IN["passive"].read_text().replace(old, new))
    with pytest.raises(UserError, match=named):
        generated_corpus(alternation=str(tmp_path / "my.yaml"), pronoun_slot=None).build()


def is_true(sentence):
    if match := re.fullmatch(r"The capital of (.*) is (.*)\.", sentence):
        return list(match.groups()) in CAPITALS
    a, sign, b, c = re.fullmatch(r"(\d\d) (.) (\d\d) = (\d+)\.", sentence).groups()
    return int(c) == (int(a) + int(b) if sign == "+" else int(a) * int(b))


def values(*texts):
    return set(re.split(r"The capital of | is | [+*=] |\.\s|\.$", " ".join(texts))) - {""}


@pytest.mark.parametrize("name", ["addition", "multiplication", "capitals"])
def test_a_demonstration_and_its_control_share_an_answer_and_nothing_with_the_target(name):
    corpus = corpus_of(f"corpus={name}")
    assert len(corpus.items) > 2500
    assert corpus.prime_structures == ("demonstration", "control")
    for item in corpus.items:
        assert not values(*item.exposures) & values(*item.target.sentences)
    questions = set(), set()
    for twins in {item.prime for item in corpus.items}:
        assert list(map(is_true, twins.sentences)) == [True, False]
        for sentence, (question, answer, _), asked in zip(
            twins.sentences, twins.regions, questions, strict=True
        ):
            assert sentence[question.end : answer.end] == f" {twins.words['answer']}"
            asked.add(sentence[: question.end])
    assert len(questions[0] - questions[1]) <= 3


def test_a_few_shot_prompt_varies_only_in_its_last_demonstration():
    plain, corpus = (corpus_of("corpus=addition", f"corpus.primes_in_a_row={n}") for n in (1, 4))
    before = {}
    for item, alone in zip(corpus.items, plain.items, strict=True):
        assert not values(*item.exposures) & values(*item.target.sentences)
        for exposure, prime in zip(item.exposures, alone.exposures, strict=True):
            *earlier, last = exposure.split("\n")
            assert (earlier, last) == (before.setdefault(item.target, earlier), prime)
    assert all(len(set(filter(is_true, earlier))) == 3 for earlier in before.values())
    with pytest.raises(UserError, match="needs 1 spare problems"):
        corpus_of("corpus=capitals", "corpus.primes_in_a_row=2")


@pytest.mark.parametrize("seed", range(5))
def test_a_control_is_false_where_a_question_has_several_answers(tmp_path, seed):
    rows = ["d,v", "e,u", *(f"{word},{answer}" for word in "abc" for answer in "wxyz")][:-1]
    (tmp_path / "own.csv").write_text("\n".join(["word,answer", *rows]))
    settings = f"corpus.task={tmp_path / 'own.csv'}", "corpus.demonstrations=9", "corpus.targets=4"
    corpus = corpus_of(
        "corpus=addition", *settings, "corpus.template='{word},{answer}'", f"seed={seed}"
    )
    controls = {control for item in corpus.items for control in item.prime.sentences[1:]}
    assert controls
    assert controls.isdisjoint(rows)


def test_a_task_of_ones_own(tmp_path):
    (tmp_path / "own.csv").write_text("word,answer\nhot,cold\nup,down\nold,new\n")
    settings = f"corpus.task={tmp_path / 'own.csv'}", "corpus.demonstrations=2", "corpus.targets=1"
    corpus = corpus_of("corpus=addition", *settings, "corpus.template='Not {word}: {answer}!'")
    sentences = {twins.sentences[0] for item in corpus.items for twins in (item.prime, item.target)}
    assert sentences == {"Not hot: cold!", "Not up: down!", "Not old: new!"}
    with pytest.raises(UserError, match="then"):
        corpus_of("corpus=addition", "corpus.template='{answer} = {a} + {b}'")


def test_the_answer_is_scored_after_the_whole_prompt(experiment, tiny):
    corpus = {"name": "addition", "demonstrations": 6, "targets": 2, "primes_in_a_row": 3}
    trials, slow = experiment(corpus).trials, SlowModel(tiny())
    assert set(trials["prime_structure"][:2]) == {"demonstration", "control"}
    for row in trials[:4].itertuples():
        prompt = f"{row.context} {row.target_a} + {row.target_b} ="
        assert prompt.count("=") == 4
        assert row.logp == pytest.approx(slow.logp(row.target_answer, prompt), abs=1e-3)
