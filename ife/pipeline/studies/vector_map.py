"""How much a vector primes at each layer and position, beside a random one."""

from dataclasses import asdict
from itertools import product
from random import Random

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, NonNegativeInt
from scipy.special import expit

from ife.analysis.fitting import estimate_mean
from ife.modes.mode import Mode
from ife.modes.vector import Vector
from ife.pipeline.job import Bench
from ife.pipeline.share import Stage
from ife.pipeline.stages import units_of
from ife.records import Need, UserError
from ife.report.findings import Findings
from ife.report.heat_maps import vector_map_findings


class VectorMap(BaseModel, extra="forbid", strict=True, frozen=True):
    layers: list[NonNegativeInt] | None = Field(min_length=1)
    positions: list[NonNegativeInt | str] = Field(min_length=1)
    pairs: int = Field(ge=2)

    def need(self, mode: Mode) -> Need:
        return Need.LAYERS

    def run(self, bench: Bench) -> Findings:
        job, corpus = bench.job, bench.corpus
        if not isinstance(job.mode, Vector) or corpus.is_task:
            raise UserError("The vector map needs mode=vector, and a corpus with two structures.")
        pinned = job.model.pin(Need.LAYERS, job.store)
        layers = self.layers or range(1, (pinned.layers or 0) + 1)
        if not layers or max(layers) > (pinned.layers or 0):
            raise UserError(f"{job.model.name} has {pinned.layers} layers. Correct study.layers.")
        drawn = Random(f"{job.seed}/map").sample(corpus.items, min(self.pairs, len(corpus.items)))
        items = [item.without_neutral_exposure() for item in drawn]
        bound = job.mode.for_corpus(corpus, check_position=False)
        cells = list(product(sorted(set(layers)), dict.fromkeys(self.positions), (False, True)))
        modes = [bound.moved_to(*cell) for cell in cells]
        units = units_of(items)

        trials = [pair for item in items for pair in product(item.exposures, item.target.sentences)]
        primes, targets = map(list, zip(*trials, strict=True))
        rows = []
        for cell, scores in zip(cells, bench.score([Stage(m, units) for m in modes]), strict=True):
            logps = scores.logps(primes, targets).reshape(-1, 2, 2)
            shares = expit(logps[:, :, 0] - logps[:, :, 1])
            estimate = asdict(estimate_mean(np.subtract(*shares.T)))
            rows.append(
                {"layer": cell[0], "position": str(cell[1]), "control": cell[2], **estimate}
            )
        table = pd.DataFrame(rows).rename(columns={"mean": "effect"}).dropna(axis=1)
        return vector_map_findings(table, corpus.structures)
