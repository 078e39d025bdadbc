"""How much a vector primes at each layer and position, beside two controls."""

from dataclasses import asdict
from itertools import product
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, NonNegativeInt
from scipy.special import expit

from ife.analysis.fitting import estimate_mean
from ife.modes.vector import MeanVector, Vector
from ife.records import Need, UserError
from ife.scoring.scorer import primed
from ife.scoring.scores import Scores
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
            cells = list(product(layers, dict.fromkeys(self.positions)))
            settings = job.mode.model_dump()
            kinds = (
                Vector.model_validate(settings | {"random": False}),
                Vector.model_validate(settings | {"random": True}),
                MeanVector.model_validate(settings | {"random": False, "name": "mean vector"}),
            )
            modes = [
                k.model_copy(update={"layer": n, "position": p}) for n, p in cells for k in kinds
            ]
            found = iter(scorer.score([primed(mode, items) for mode in modes]))

        trials = [pair for item in items for pair in product(item.exposures, item.target.sentences)]
        primes, targets = map(list, zip(*trials, strict=True))

        def effect(scores: Scores) -> dict[str, Any]:
            logps = scores.logps(primes, targets).reshape(-1, 2, 2)
            estimate = asdict(estimate_mean(np.subtract(*expit(logps[:, :, 0] - logps[:, :, 1]).T)))
            return {"effect": estimate.pop("mean"), **estimate}

        rows = []
        for layer, position in cells:
            own, random, mean = (effect(next(found)) for _ in kinds)
            positive = {f"positive_{name}": mean[name] for name in ("effect", "ci_low", "ci_high")}
            cell = {"layer": layer, "position": str(position)}
            rows += [
                cell | {"control": c, **e, **positive} for c, e in ((False, own), (True, random))
            ]
        job.run.write("vector_map.csv", pd.DataFrame(rows).dropna(axis=1))
