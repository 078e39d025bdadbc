"""Tables of trials with known answers, in the paper's design."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ife.analysis import priming as analysis

BIASES = np.linspace(0.2, 0.8, 22)


def analyse(trials, structures=("PD", "DO"), **settings):
    return analysis.analyse(trials, structures, **{"seed": 0, "bound": 0.03} | settings)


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


def crossed_study(rng, verbs=30, sets=8, slope=0.0, of_set=0.0, noise=0.01, pull=0.0, alone=0):
    """The crossed design. Every prime has its verb's `pull`, and only datives have the `slope`.

    A verb with "for" leans to PD, and raises the share by 0.04 for that reason alone.
    """
    bias = np.linspace(0.1, 0.9, verbs)
    is_for = np.arange(verbs) % 4 < 1 + 2 * (bias > 0.5)
    verb, group, number = np.indices((verbs, sets, 2)).reshape(3, -1)
    centred, unprimed = bias[verb] - 0.5, rng.uniform(0.35, 0.65, (sets, 2))[group, number]
    own = (slope + rng.normal(0, of_set, sets)[group]) * centred + rng.normal(0, noise, verbs)[verb]
    frames = {"PD": "X v{} it {} Y{}.", "DO": "X v{0} Y{2} it.", "alone": "X v{0} it{2}."}
    words = list(zip(verb, np.where(is_for[verb], "for", "to"), group, strict=True))
    parts = []
    for structure, push in (("PD", own + 0.05), ("DO", own - 0.05), ("alone", 0)):
        share = unprimed + push + pull * centred + 0.04 * is_for[verb]
        share += rng.normal(0, noise, len(verb))
        for target_structure, is_pd in (("PD", 1), ("DO", 0)):
            part = {
                "item": np.arange(len(verb)),
                "set": group,
                "prime_group": [f"v{each:03}" for each in verb],
                "prime_structure": structure,
                "prime": [frames[structure].format(*each) for each in words],
                "target_group": "hand",
                "target_structure": target_structure,
                "target": [f"{each:.6f} {target_structure}" for each in unprimed],
                "logp": -30 + is_pd * logit(share),
                "logp_unprimed": -35 + is_pd * logit(unprimed),
                "prime_logp": -40 + (structure == "PD") * logit(bias[verb]),
            }
            parts.append(pd.DataFrame(part)[group < (alone if structure == "alone" else sets)])
    return pd.concat(parts, ignore_index=True)


def task_study(rng, true=0.0, control=0.0, gain=0.5, accuracy=0.9):
    """The slopes after `true` demonstrations and after their controls, which help `gain` less."""
    difficulty, length = rng.uniform(1, 9, 40), rng.integers(1, 4, 40)
    prime, target = np.indices((40, 12)).reshape(2, -1)
    parts = [
        pd.DataFrame(
            {
                "item": np.arange(len(prime)),
                "prime_group": prime,
                "prime_structure": structure,
                "prime": [f"{structure} {each}" for each in prime],
                "target_structure": "answer",
                "target": target,
                "logp": level
                + slope * (difficulty[prime] - 5)
                + rng.normal(0, 0.03, 40)[prime]
                + rng.normal(0, 0.05, len(prime)),
                "logp_unprimed": -5.0,
                "prime_logp": -difficulty[prime]
                - 10 * rng.random(40)[prime] * (structure == "control"),
                "prime_answer_tokens": length[prime],
                "correct": (rng.random(len(prime)) < accuracy) & (structure == "demonstration"),
            }
        )
        for structure, slope, level in (("control", control, -3), ("demonstration", true, gain - 3))
    ]
    return pd.concat(parts, ignore_index=True)
