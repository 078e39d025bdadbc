"""Other alternations, manipulations and tasks, as corpora."""

import re
from collections import Counter

import pytest

from ife.corpus.generated.alternation import BUILT_IN
from ife.pipeline.job import _describe
from ife.records import UserError
from tests.settings import generated_corpus
from tests.test_configs import build

FUNCTION_WORDS = {"to", "for", "was", "by", "that"}


def words(*texts):
    return set(re.findall(r"\w+", " ".join(texts).lower())) - FUNCTION_WORDS


def corpus_of(*overrides):
    return build(*overrides)["corpus"].build()


def test_the_default_corpus_is_the_released_one():
    assert _describe(corpus_of())["hash"].startswith("eaa41d7416d3")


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


@pytest.mark.parametrize("name", ["addition", "multiplication", "capitals"])
def test_a_demonstration_shares_no_operand_or_answer_with_its_target(name):
    corpus = corpus_of(f"corpus={name}")
    assert len(corpus.items) > 2500
    for item in corpus.items:
        assert not set(item.prime.words.values()) & set(item.target.words.values())
    for twins in {item.prime for item in corpus.items}:
        (sentence,), ((question, answer, *_),) = twins.sentences, twins.regions
        assert sentence[question.end : answer.end] == f" {twins.words['answer']}"
        if name != "capitals":
            a, sign, b, c = re.fullmatch(r"(\d\d) (.) (\d\d) = (\d+)", sentence).groups()
            assert int(c) == (int(a) + int(b) if sign == "+" else int(a) * int(b))


def test_a_task_of_ones_own(tmp_path):
    (tmp_path / "own.csv").write_text("word,answer\nhot,cold\nup,down\nold,new\n")
    settings = f"corpus.task={tmp_path / 'own.csv'}", "corpus.demonstrations=2", "corpus.targets=1"
    corpus = corpus_of("corpus=addition", *settings, "corpus.template='Not {word}: {answer}!'")
    sentences = {twins.sentences[0] for item in corpus.items for twins in (item.prime, item.target)}
    assert sentences == {"Not hot: cold!", "Not up: down!", "Not old: new!"}
    with pytest.raises(UserError, match="then"):
        corpus_of("corpus=addition", "corpus.template='{answer} = {a} + {b}'")
