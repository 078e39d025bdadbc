"""The findings of the main study."""

from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from ife.analysis.results import Results
from ife.report import figures, text
from ife.report.findings import Findings
from ife.report.signal_figures import error_signal_figure, region_figure


def priming_findings(
    results: Results, regions: pd.DataFrame, primes: pd.DataFrame, training: dict[str, Any]
) -> Findings:
    """`training` has the `prime_loss` and the `drift` of a job that changed weights."""
    is_task = "accuracy" in results.effects
    words = [*results.words]
    headline = f"priming {results.priming.mean:+.3f}, IFE {results.verdict.ife}"
    if training:
        loss, drift = training["prime_loss"], training["drift"]["mean"]
        headline += f", drift {drift:+.3f}"
        words.append(
            f"Training takes a prime's loss from {loss['before']:.2f} to {loss['after']:.2f} nats "
            f"a token. Drift: the loss on neutral text changes by {drift:+.3f}."
        )
    drawings = {
        "prime_bias": results.lines and partial(figures.prime_bias_figure, results),
        "verb_bias": not is_task and partial(figures.verb_bias_figure, results),
        "norms": "norms" in results.effects and partial(figures.norms_figure, results),
        "regions": partial(region_figure, regions),
        "error_signals": partial(error_signal_figure, primes),
    }
    effects = {"priming_effect": asdict(results.priming), **results.effects, **training}
    return Findings(
        headline=headline,
        summary=text.summary(text.readable_fits(results), [*words, results.verdict.words]),
        tables={
            "fits": results.fits,
            "groups": results.groups,
            "regression": results.regression,
            "region_effects": regions,
            "primes": primes,
        },
        drawings={name: draw for name, draw in drawings.items() if callable(draw)},
        sections=effects | {"verdict": asdict(results.verdict), "axes": results.axes._asdict()},
        numbers=_numbers(results, effects),
        template="priming.html",
        page_values={
            "results": results,
            "is_task": is_task,
            "words": words,
            "fits": text.readable_fits(results),
            "resampling": text.readable_resampling(results),
            "regressions": text.readable_regressions(results),
            "groups": results.groups.sort_values("bias").rename(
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
    return {**numbers, "verdict": results.verdict.ife}
