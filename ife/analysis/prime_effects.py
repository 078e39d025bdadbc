"""Each single prime's effect, to set against its error signals."""

import pandas as pd

from ife.analysis.statistics import prime_bias, prime_residuals, prime_verb_effects


def prime_effects(pairs: pd.DataFrame) -> pd.DataFrame:
    """Its targets' mean `shift`, less the targets' own effects where the design shows those."""
    parts = []
    for structure, subset in pairs.groupby("prime_structure", sort=False):
        by_verb = prime_verb_effects(subset, "shift")
        by_verb = prime_bias(subset, "shift") if by_verb is None else by_verb
        primes = prime_residuals(subset, "shift")
        columns = {
            "prime_group": primes["verb"],
            "prime_structure": structure,
            "prime": primes["prime"],
            "targets": primes["count"],
            "effect": primes["verb"].map(by_verb) + primes["sum"] / primes["count"],
        }
        if "surprisal" in subset:
            surprisal = subset.groupby("prime")["surprisal"].mean()
            columns["structure_surprisal"] = primes["prime"].map(surprisal)
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)
