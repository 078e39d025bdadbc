"""The findings of the main study."""

from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from ife.analysis.results import Results
from ife.report import figures, text
from ife.report.factor_figure import factor_figure
from ife.report.findings import Findings
from ife.report.opening import opening
from ife.report.signal_figures import error_signal_figure, region_figure


def priming_findings(
    results: Results, regions: pd.DataFrame | None, primes: pd.DataFrame, training: dict[str, Any]
) -> Findings:
    """`training` has the `prime_loss` and the `drift` of a job that changed weights."""
    is_task, first = results.is_task, opening(results)
    words, slopes = [*results.words], text.about_slopes(results)
    headline = f"priming {results.priming.mean:+.3f}, IFE {results.verdict.ife}"
    if loss := training.get("prime_loss"):
        words.append(
            f"Training takes a prime's loss from {loss['before']:.2f} to {loss['after']:.2f} nats "
            "a token."
        )
    if drift := training.get("drift"):
        headline += f", drift {drift['mean']:+.3f}"
        words.append(f"Drift: the loss on neutral text changes by {drift['mean']:+.3f}.")
    groups = results.groups
    has_own_bias = "model_bias" in groups or ("bias" in groups and "norms" not in results.effects)
    by_factor, readable = {}, text.readable_factors(results)
    if results.factors and results.by_factor:
        by_factor = {"effects": results.by_factor.effects, "contrasts": results.by_factor.contrasts}
    about_effect = [results.verdict.words, *slopes]
    details = [words, about_effect] if results.leads_with_priming else [about_effect, words]
    has_signals = "effect" in primes and not primes.filter(regex="surprisal|^gradient_norm").empty
    drawings = {
        "priming": results.by_factor and partial(factor_figure, results),
        "prime_bias": results.lines and partial(figures.prime_bias_figure, results),
        "verb_bias": has_own_bias and not is_task and partial(figures.verb_bias_figure, results),
        "norms": results.effects.get("norms", {}).get("r")
        and partial(figures.norms_figure, results),
        "regions": regions is not None and partial(region_figure, regions),
        "error_signals": has_signals and partial(error_signal_figure, primes),
    }
    effects = {"priming_effect": asdict(results.priming), **results.effects, **training}
    return Findings(
        headline=headline,
        summary="\n\n".join(
            [
                text.opening_lines(first),
                *map(text.first_rows, readable.values(), readable, strict=True),
                text.paragraphs(*details, text.as_in_the_paper(results)),
            ]
        ),
        tables={
            **by_factor,
            "fits": results.fits,
            "groups": results.groups,
            "regression": results.regression,
            **({} if regions is None else {"region_effects": regions}),
            "primes": primes,
        },
        drawings={name: draw for name, draw in drawings.items() if callable(draw)},
        sections=effects | {"verdict": asdict(results.verdict), "axes": results.axes._asdict()},
        numbers=_numbers(results, effects),
        template="priming.html",
        page_values={
            "results": results,
            "is_task": is_task,
            "opening": first,
            "by_factor": readable,
            "words": words,
            "about_effect": about_effect,
            "deciding": text.readable_fits(results, deciding=True),
            "variance": text.readable_variance(results),
            "fits": text.readable_fits(results, deciding=False),
            "resampling": text.readable_resampling(results),
            "regressions": text.readable_regressions(results),
            "groups": groups.sort_values("bias" if "bias" in groups else "group").rename(
                columns=lambda c: c.replace("_", " ")
            ),
        },
    )


def _numbers(results: Results, effects: dict[str, Any]) -> dict[str, Any]:
    numbers = pd.json_normalize(effects, sep="/").to_dict("records")[0]
    for prefix, table in (("", results.fits), ("regression/", results.regression)):
        for row in table.to_dict("records"):
            names = [row.pop(name) for name in ("statistic", "condition") if name in row]
            numbers |= {prefix + "/".join([*names, key]): value for key, value in row.items()}
    numbers = {k: v for k, v in numbers.items() if not isinstance(v, list) and pd.notna(v)}
    return {**numbers, "verdict": results.verdict.ife, "verdict_net": results.verdict.net.ife}
