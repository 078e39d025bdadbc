"""What a reader meets first, on the page and in the terminal: question, example and answer."""

from typing import NamedTuple

from ife.analysis.results import Results
from ife.records import SCORING_TOLERANCE

_MEANINGS = dict.fromkeys(("pd", "po", "pp"), "prepositional dative") | {
    "do": "double object",
    "zero": "clause without that",
}
_ABOUT_THE_EFFECT = {
    "found": "{more}, so the inverse frequency effect is found.",
    "absent": "{not_more}, so the inverse frequency effect is absent.",
    "partial": "{more} in one structure only, so the inverse frequency effect is partial.",
    "inconclusive": "This run cannot tell whether {plain}, so the inverse frequency effect is "
    "inconclusive.",
    "not tested": "This run cannot test whether {plain}, for the reason below.",
}


class Opening(NamedTuple):
    question: str
    example: list[tuple[str, str]]
    """The first item's sentences, each with what it is."""
    terms: str
    answer: str


def opening(results: Results) -> Opening:
    pairs, structures, effect = results.pairs, results.structures, results.priming
    item = pairs[pairs["item"] == pairs["item"].iloc[0]].set_index("prime_structure")
    first = item.iloc[0]
    side = 0
    if effect.ci_low is not None and effect.ci_high is not None:
        side = int(effect.ci_low > 0) - int(effect.ci_high < 0)
        side *= abs(effect.mean) > SCORING_TOLERANCE
    if results.is_task:
        question = "Does a demonstration help the model answer the next problem"
        more = "a hard demonstration helps more than an easy one"
        not_more = "a hard demonstration helps little or no more than an easy one"
        example = [("demonstration", first["prime"]), ("target", first["target"])]
        terms = "A demonstration is hard if the model finds its answer unlikely."
        lead = ("This run shows no clear help", "A demonstration helps", "A demonstration hinders")[
            side
        ]
        priming = f"{lead}: the log-prob of the next answer changes by {effect}."
    else:
        one, other = structures
        question = "Does the model favour the structure that it has just met"
        more = "a more surprising prime has a larger effect"
        not_more = "a more surprising prime has little or no extra effect"
        example = [(f"{name} prime", item["prime"][name]) for name in structures]
        example += [(f"{one} target", first["target"]), (f"{other} target", first["target twin"])]
        named = [f"{s} is the {_MEANINGS[s.lower()]}" for s in structures if s.lower() in _MEANINGS]
        terms = (
            f"{' and '.join(named)}{'. ' * bool(named)}The {one} share is the {one} target's "
            "probability, divided by that of both targets."
        )
        lead = ("This run shows no clear priming", "The model is primed", "Priming is reversed")[
            side
        ]
        if not results.leads_with_priming:
            terms += " A prime is surprising if its verb prefers the other structure."
        way = "lower" if effect.mean < 0 else "higher"
        priming = (
            f"{lead}: the {one} share is {100 * abs(effect.mean):.1f} percentage points {way} "
            f"after {one} primes than after {other} primes."
        )
    if results.leads_with_priming:
        question += f", and does that depend on {' or '.join(results.factors)}" * bool(
            results.factors
        )
        second = _about_factors(results)
    else:
        question += f"? And is it true that {more}"
        wording = {"plain": more, "more": more.capitalize(), "not_more": not_more.capitalize()}
        second = _ABOUT_THE_EFFECT[results.verdict.ife].format(**wording)
    return Opening(f"{question}?", example, terms, f"{priming} {second}")


def _about_factors(results: Results) -> str:
    assert results.by_factor
    effects, contrasts, _ = results.by_factor
    if not results.factors:
        effect = results.priming
        if effect.ci_low is None or effect.ci_high is None:
            return "There are too few primes to say how certain that is."
        low, high = (
            f"{end:+.2f} nats" if results.is_task else f"{100 * end:+.1f} points"
            for end in (effect.ci_low, effect.ci_high)
        )
        return f"Its 95% interval runs from {low} to {high}."
    clauses = []
    for factor in results.factors:
        rows = effects[effects["factor"] == factor].sort_values("priming", ascending=False)
        own = contrasts[(contrasts["factor"] == factor) & (contrasts["kind"] == "difference")]
        # Among many differences, one would leave out 0 by chance (Bonferroni).
        is_clear = (own["p"] * len(own) < 0.05) & (own["estimate"].abs() > SCORING_TOLERANCE)
        most, least = (
            (f"{row.priming:+.2f}" if results.is_task else f"{100 * row.priming:+.1f} points")
            + f" for {row.level}"
            for row in rows.iloc[[0, -1]].itertuples()
        )
        if len(rows) == 1:
            clauses.append(f"is {most}, the only level of {factor}")
            continue
        link = "depends" if is_clear.any() else "is not shown to depend"
        clauses.append(f"{link} on {factor} (from {least} to {most})")
    return f"The effect {', and '.join(clauses)}."
