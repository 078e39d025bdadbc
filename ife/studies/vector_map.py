"""How much a vector primes at each layer and position, beside a random one."""

from dataclasses import asdict
from itertools import product
from random import Random

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, NonNegativeInt
from scipy.special import expit

from ife.analysis.fitting import estimate_mean
from ife.modes.vector import Vector
from ife.records import Need, UserError
from ife.scoring.scorer import primed
from ife.studies.job import Job


class VectorMap(BaseModel, extra="forbid", strict=True, frozen=True):
    name: str
    layers: list[NonNegativeInt] | None = Field(min_length=1)
    positions: list[NonNegativeInt | str] = Field(min_length=1)
    pairs: int = Field(ge=2)

    def measure(self, job: Job) -> None:
        corpus = job.corpus
        if not isinstance(job.mode, Vector) or corpus.is_task:
            raise UserError("The vector map needs mode=vector, and a corpus with two structures.")
        drawn = Random(f"{job.seed}/map").sample(corpus.items, min(self.pairs, len(corpus.items)))
        items = [item.without_neutral_exposure() for item in drawn]
        with job.scoring(Need.LAYERS) as scorer:
            depth = scorer.pinned.layers or 0
            layers = sorted(set(self.layers or range(1, depth + 1)))
            if not layers or layers[-1] > depth:
                raise UserError(f"{job.model.name} has {depth} layers. Correct study.layers.")
            cells = [
                {"layer": layer, "position": position, "random": random}
                for layer in layers
                for position in dict.fromkeys(self.positions)
                for random in (False, True)
            ]
            found = scorer.score([primed(job.mode.model_copy(update=c), items) for c in cells])

        trials = [pair for item in items for pair in product(item.exposures, item.target.sentences)]
        primes, targets = map(list, zip(*trials, strict=True))
        rows = []
        for cell, scores in zip(cells, found, strict=True):
            logps = scores.logps(primes, targets).reshape(-1, 2, 2)
            shares = expit(logps[:, :, 0] - logps[:, :, 1])
            rows.append(cell | asdict(estimate_mean(np.subtract(*shares.T))))
        table = pd.DataFrame(rows).rename(columns={"mean": "effect", "random": "control"})
        job.run.write("vector_map.csv", table.astype({"position": str}).dropna(axis=1))
