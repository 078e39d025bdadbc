"""From a table of trials to the verdict, for an alternation or a task."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ife.analysis import statistics as st
from ife.analysis.checks import FEWEST_VERBS, regress, resample
from ife.analysis.controls import as_numbers, control_table, idle_controls
from ife.analysis.effects import alternation_effects, task_effects
from ife.analysis.factors import by_factor, factor_table
from ife.analysis.fitting import MIN_POINTS, Fit, apart_from, fit_line, slopes
from ife.analysis.results import Axes, Results, value_column
from ife.analysis.uncertainty import Uncertainty, Unfitted, controlled_line
from ife.analysis.verdict import Finding, Question, Verdict, judge, not_tested
from ife.records import ALONE, ANSWER, CONTROL, DEMONSTRATION, NO_VERB, SCORING_TOLERANCE

_TASK_AXES = Axes("Difficulty: the answer's unprimed surprisal", "Change in the answer's log-prob")
_EFFECT = "The inverse frequency effect"


def analyse(
    trials: pd.DataFrame,
    structures: Sequence[str],
    *,
    kept: pd.Series | None = None,
    norms: pd.DataFrame | None = None,
    controls: Sequence[str] | None = None,
    by: Sequence[str] = (),
    bound: float,
    seed: int,
) -> Results:
    """Only the `kept` trials are analysed, but the verbs' biases are those of all the trials.

    `norms`, by verb, take the biases' place, and verbs without one are left out of the fits.
    `controls` are columns of the trials or the norms, and None means the default ones.
    Priming is also given `by` such columns.
    """
    is_task, measured = tuple(structures) == (ANSWER,), structures[0]
    held = control_table(trials, structures, norms, controls)
    pairs = every_pair = st.pair_up(trials, structures)
    if is_task:
        pairs = pairs[pairs["prime_structure"] == DEMONSTRATION]
        bias = -pairs.groupby("prime_group")["prime_logp"].first()
    else:
        bias = st.verb_bias(st.distinct_sentences(pairs, structures))
        bias = bias.drop(NO_VERB, errors="ignore")
    # In a crossed design the biases come from the very sets that the slope does.
    sets = pairs["set_id"].nunique() if "set" in pairs and norms is None and not is_task else None
    if kept is not None:
        items = trials["item"][kept]
        pairs, every_pair = (each[each["item"].isin(items)] for each in (pairs, every_pair))

    effects = task_effects(pairs) if is_task else alternation_effects(pairs, structures)
    sections, words = effects.sections, effects.words
    groups = pd.DataFrame({"bias": bias}, index=sorted(pairs["prime_group"].unique()))
    if is_task:
        axes, conditions = _TASK_AXES, {DEMONSTRATION: pairs}
        if "prime_answer_tokens" in pairs:
            groups["answer_tokens"] = pairs.groupby("prime_group")["prime_answer_tokens"].first()
    else:
        axes = Axes(f"Verb bias: unprimed {measured} share", f"{measured} share of the targets")
        pairs = pairs[pairs["prime_structure"].isin(structures)]
        # A condition is named for the prime's structure and the measured one: PD-PD and DO-PD.
        conditions = {f"{s}-{measured}": pairs[pairs["prime_structure"] == s] for s in structures}
    if norms is not None:
        axes = axes._replace(x=f"Verb bias towards {measured}, from the norms")
        groups = groups.assign(model_bias=groups["bias"], bias=norms["bias"].astype(float))
        sections["norms"], sentence, are_reversed = _against_norms(groups)
        words.append(sentence)
        if are_reversed:
            reason = f"the norms run against the model's biases. Make them lean towards {measured}."
            effects = effects._replace(obstacle=reason)
        # Only the corpus's verbs set the scale, and no row such as "Total".
        own_norms = norms["bias"].reindex(trials["prime_group"].unique()).dropna()
        if not own_norms.between(0, 1).all():  # ratings, not shares
            bound /= np.ptp(own_norms) or 1

    fits = _Fits(groups, held, sets, seed, "demonstrations" if is_task else "prime verbs")
    for statistic in st.OF_TASKS if is_task else st.OF_ALTERNATIONS:
        is_alone = statistic.name == ALONE
        own = {f"{ALONE}-{measured}": next(iter(conditions.values()))} if is_alone else conditions
        fits.add(statistic, own)
    if "controlled" in fits.lines:
        first = next(iter(conditions.values()))
        words += _about_controls(held, first[first["prime_group"].isin(fits.bias.index)])
    sections |= {"controls": list(held), "bound": bound, "variance": fits.components()}
    sampled = st.set_column(trials)
    grows_by = f"{sampled}s" if is_task or sampled != "target" else None
    span = fits.bias.max() - fits.bias.min()
    question = Question(1 if is_task else -1, bound, span, fits.noun, grows_by)

    def finding(subject: str, name: str) -> Finding:
        if reason := fits.reasons.get(name, effects.obstacle):
            return not_tested(subject, reason)
        return judge(subject, fits.lines[name], fits.errors[name], question)

    net = finding(_EFFECT if is_task else "Net of the verb alone, the effect", "net")
    verdict = Verdict(**vars(net if is_task else finding(_EFFECT, "controlled")), net=net)
    groups = groups.loc[fits.bias.index] if len(fits.bias) else groups
    groups = groups.dropna(axis=1, how="all").rename_axis("group").reset_index()
    regressions = {} if is_task or "adjusted" not in fits.lines else conditions
    factors = None
    if by or "controlled" not in fits.lines:
        levels = factor_table(trials if kept is None else trials[kept], structures, norms, by)
        factors = by_factor(every_pair, structures, levels)
    return Results(
        structures=tuple(structures),
        axes=axes,
        groups=groups,
        lines=fits.lines,
        priming=effects.priming,
        verdict=verdict,
        pairs=pairs,
        effects=sections,
        words=words,
        factors=list(dict.fromkeys(by)),
        by_factor=factors,
        resampled=fits.resampled,
        regressions={c: found for c, rows in regressions.items() if (found := regress(rows))},
    )


@dataclass
class _Fits:
    """Fits one statistic after another, and writes the verbs' values into `groups`."""

    groups: pd.DataFrame
    controls: pd.DataFrame
    sets_in_bias: int | None
    seed: int
    noun: str
    lines: dict[str, dict[str, Fit]] = field(default_factory=dict)
    errors: dict[str, dict[str, Uncertainty]] = field(default_factory=dict)
    resampled: dict[tuple[str, str], dict[str, float]] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """Why a statistic has no lines."""

    @property
    def bias(self) -> pd.Series:
        return self.groups["bias"].dropna()

    def add(self, statistic: st.Statistic, conditions: dict[str, pd.DataFrame]) -> None:
        try:
            if st.CHOSEN in statistic.controls:
                self._with_chosen_controls(statistic, conditions)
            else:
                self._as_released(statistic, conditions)
        except Unfitted as reason:
            self.reasons[statistic.name] = str(reason)

    def components(self) -> dict[str, dict[str, dict[str, float]]]:
        return {s: {c: each.components for c, each in of.items()} for s, of in self.errors.items()}

    def _as_released(self, statistic: st.Statistic, conditions: dict[str, pd.DataFrame]) -> None:
        """With a t interval over verbs, as in the paper, and resampling beside it."""
        name, bias = statistic.name, self.bias
        values = {c: st.verb_values(pairs, statistic) for c, pairs in conditions.items()}
        if any(each is None for each in values.values()):
            return
        for condition, each in values.items():
            self.groups[value_column(name, condition)] = each
        varied = [c for c in self.groups.filter(statistic.controls) if self.groups[c].nunique() > 1]
        x, held = bias.to_numpy(), self.groups[varied[0]].to_numpy(float) if varied else None
        self._check_biases(MIN_POINTS + len(varied))
        if np.ptp(apart_from(held, x)) < SCORING_TOLERANCE:
            return
        for condition, pairs in conditions.items():
            y = self.groups.loc[bias.index, column := value_column(name, condition)]
            self.lines.setdefault(name, {})[condition] = fit = fit_line(x, y, held)
            if held is not None:  # each point moves to where it would lie at the control's mean
                moved = slopes(held, y.to_numpy() - fit.slope * x) * (held - held.mean())
                self.groups[column] = y - moved
            if len(x) >= FEWEST_VERBS:
                primes = st.prime_residuals(pairs, statistic.outcome)
                self.resampled[name, condition] = resample(bias, y, primes, self.seed, held)

    def _with_chosen_controls(
        self, statistic: st.Statistic, conditions: dict[str, pd.DataFrame]
    ) -> None:
        self._check_biases(MIN_POINTS)
        found = {}
        for condition, pairs in conditions.items():
            pairs = pairs.assign(bias=pairs["prime_group"].map(self.bias).astype(float))
            rows = pairs.dropna(subset=["bias", statistic.outcome])
            if (lacking := len(self.bias) - rows["prime_group"].nunique()) > 0:
                kind = (
                    f"a {CONTROL}" if condition == DEMONSTRATION else "primes with the verb alone"
                )
                raise Unfitted(f"{lacking} of the {len(self.bias)} {self.noun} lack {kind}.")
            part = rows["set_id"].nunique() / self.sets_in_bias if self.sets_in_bias else 0
            rows = rows.assign(bias_part=part * rows.get("prime_share", rows["bias"]).fillna(0))
            controls = as_numbers(self.controls, rows)
            found[condition] = controlled_line(rows, statistic.outcome, controls)
        for condition, (fit, values, error) in found.items():
            self.lines.setdefault(statistic.name, {})[condition] = fit
            self.errors.setdefault(statistic.name, {})[condition] = error
            self.groups[value_column(statistic.name, condition)] = values

    def _check_biases(self, fewest: int) -> None:
        if list(self.groups.index) == [NO_VERB]:
            raise Unfitted("the stimuli name no verbs. Add a column prime_verb.")
        if not (count := len(self.bias)):
            raise Unfitted("no verb has a bias. Give norms, or logp_unprimed and prime_logp.")
        if count < fewest:
            raise Unfitted(
                f"a fit needs at least {fewest} {self.noun}, and this corpus has {count}."
            )
        if np.ptp(self.bias) < SCORING_TOLERANCE:
            raise Unfitted(f"all {self.noun} have the same bias, so no line can be fitted.")


def _against_norms(groups: pd.DataFrame) -> tuple[dict[str, float | None], str, bool]:
    """Last, whether they clearly rate the other structure, which would reverse every slope."""
    both, count = groups[["bias", "model_bias"]].dropna(), int(groups["bias"].count())
    r = float(both.corr().iloc[0, 1]) if both.nunique().min() > 1 else None
    sentence = f"The fits use the {count} of {len(groups)} prime verbs that have a norm."
    if r is not None:
        sentence += f" The biases of the model correlate with the norms at r = {r:.2f}."
    are_reversed = (
        r is not None
        and len(both) >= MIN_POINTS
        and fit_line(both["bias"], both["model_bias"]).ci_high < 0
    )
    return {"n": count, "of": len(groups), "r": r}, sentence, are_reversed


def _about_controls(controls: pd.DataFrame, pairs: pd.DataFrame) -> list[str]:
    return [
        f"The control {name} changes nothing: it is constant, or follows from the targets or the "
        "other controls."
        for name in idle_controls(controls, pairs)
    ]
