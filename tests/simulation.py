"""Tables of trials with known answers, in the paper's design."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ife.analysis import priming as analysis

BIASES = np.linspace(0.2, 0.8, 22)


def analyse(trials, structures=("PD", "DO"), **settings):
    return analysis.analyse(trials, structures, **{"seed": 0} | settings)


def simulate(shift, targets_per_verb=3, biases=BIASES):
    """`shift(prime_bias, structure)` is added to each target's PD share. It gets arrays."""
    verbs = range(len(biases))
    design = [(p, t, n) for p in verbs for t in verbs if p != t for n in range(targets_per_verb)]
    prime_verb, target_verb, number = np.array(design).T
    parts = []
    for prime_structure in ("PD", "DO"):
        share = biases[target_verb] + shift(biases[prime_verb], prime_structure)
        for target_structure in ("PD", "DO"):
            is_pd = target_structure == "PD"
            part = {
                "item": np.arange(len(design)),
                "prime_group": [f"v{verb:02}" for verb in prime_verb],
                "prime_structure": prime_structure,
                "prime": [f"prime {verb} {prime_structure}" for verb in prime_verb],
                "target_group": [f"v{verb:02}" for verb in target_verb],
                "target_structure": target_structure,
                "target": [f"{t} {n} {target_structure}" for _, t, n in design],
                "logp": -30 - number + is_pd * logit(share),
                "logp_unprimed": -35 + is_pd * logit(biases[target_verb]),
                "prime_logp": -40 + (prime_structure == "PD") * logit(biases[prime_verb]),
            }
            parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True)


def priming(size=0.1, pd_slope=0.0, do_slope=0.0):
    def shift(bias, structure):
        if structure == "PD":
            return size / 2 + pd_slope * (bias - 0.5)
        return -size / 2 + do_slope * (bias - 0.5)

    return shift


def noisy_study(rng, slope, verb_noise=None, primes_per_verb=4, targets_per_verb=2):
    """Verbs, primes and trials each add noise to the share, and extreme verbs add more."""
    trials = simulate(priming(pd_slope=slope, do_slope=slope), targets_per_verb)
    verb = trials["prime_group"].str[1:].astype(int).to_numpy()
    prime = trials["item"].to_numpy() % primes_per_verb
    if verb_noise is None:
        verb_noise = draw_verb_noise(rng)
    noise = verb_noise[verb] + rng.normal(0, 0.01, (len(BIASES), primes_per_verb))[verb, prime]
    noise += rng.normal(0, 0.01, len(trials))
    is_pd = (trials["target_structure"] == "PD").to_numpy()
    floor = -30 - trials["item"].to_numpy() % targets_per_verb
    share = (expit(trials["logp"] - floor) + noise).clip(0.01, 0.99)
    return trials.assign(
        logp=floor + is_pd * logit(share), prime=trials["prime"] + " " + prime.astype(str)
    )


def draw_verb_noise(rng):
    return rng.normal(0, 0.006 + 0.03 * np.abs(BIASES - 0.5))
