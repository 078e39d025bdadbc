"""Reads hidden states, and scores the probes that are trained on them."""

import logging
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from tqdm import tqdm

from ife.backends.hf.language_model import LanguageModel
from ife.backends.memory import release_freed_memory
from ife.modes.concat import Concat
from ife.records import Item, Need, Request, UserError, as_one_text
from ife.scoring.scorer import primed
from ife.studies.job import Job
from ife.studies.probes.classifiers import KINDS, probe_scores
from ife.studies.probes.examples import POSITIONS, lead_ins, places_in, split_items
from ife.studies.probes.states import States

log = logging.getLogger(__name__)

_LABELS = ("binary", "continuous", "prime")
_TRIALS_TIMED = 128
_READINGS = 2.3  # each trial is read as it is, and after a lead-in


class Probes(BaseModel, extra="forbid", strict=True, frozen=True):
    name: str
    pairs: int = Field(ge=4)

    def measure(self, job: Job) -> None:
        if not isinstance(job.mode, Concat):
            raise UserError("Probes read a prime in the context. Use mode=concat.")
        split = split_items(job.corpus, self.pairs, job.seed)
        items = [item.without_neutral_exposure() for item in split.training + split.test]
        training = 4 * len(split.training)
        with TemporaryDirectory(prefix=".states-", dir=job.run.path) as folder:
            states, logps, device = _read(job, items, Path(folder))
            release_freed_memory()
            labels = _labels(logps, training, job.seed).to(device)
            log.info("Training the probes.")
            with job.run.timing("probes"):
                scores = [
                    _layer_scores(states, layer, labels, training, job.seed)
                    for layer in tqdm(states[0].layers, unit=" layers", disable=None)
                ]

        names = ["layer", "probe", "position", "control", "label"]
        cells = pd.DataFrame(
            product(states[0].layers, KINDS, POSITIONS, (False, True), _LABELS), columns=names
        )
        table = cells[["layer", "position", "probe", "label", "control"]]
        table = table.assign(score=torch.stack(scores).flatten().double().numpy())
        sides = {
            name: {
                "sentences": 4 * len(side),
                "target_verbs": sorted({item.target.group for item in side}),
                "prime_verbs": sorted({item.prime.group for item in side}),
            }
            for name, side in split._asdict().items()
        }
        job.run.write("probes.csv", table)
        job.run.save(split=sides)


def _read(
    job: Job, items: list[Item], folder: Path
) -> tuple[list[States], NDArray[np.float64], torch.device]:
    """The states and log-prob of each item's four trials. The model is gone afterwards."""
    trials = [
        (exposure, target, item.target.regions_of(side))
        for item in items
        for exposure in item.exposures
        for side, target in enumerate(item.target.sentences)
    ]
    exposures, targets, regions = map(list, zip(*trials, strict=True))
    requests = list(map(Request, targets, map(as_one_text, exposures), strict=True))
    with job.scoring(Need.LAYERS, partial(_seconds_for, requests, folder)) as scorer:
        model = cast(LanguageModel, scorer.model)
        model.kernels.may_copy_weights = False  # twice the memory, to speed a small part
        try:
            (scores,) = scorer.score([primed(job.mode, items)])
        finally:
            model.kernels.may_copy_weights = True
    log.info("Reading the hidden states.")
    with job.run.timing("states"):
        plain = list(map(as_one_text, exposures))
        leads = lead_ins(len(items), job.seed)
        led_in = [f"{leads[trial // 4]} {context}" for trial, context in enumerate(plain)]
        states = []
        for name, contexts in (("plain", plain), ("led-in", led_in)):
            encoded = model.encoder.encode(list(map(Request, targets, contexts, strict=True)))
            places = list(map(places_in, encoded, regions, strict=True))
            states.append(States(model, encoded, places, folder / name))
    return states, scores.logps(exposures, targets), model.device


def _seconds_for(requests: list[Request], folder: Path, model: LanguageModel) -> float:
    """To read these trials' states and train the probes, judged from a sample and one layer."""
    encoded = model.encoder.encode(requests[:: -(-len(requests) // _TRIALS_TIMED)])
    places = [[len(each.tokens) - 1] * len(POSITIONS) for each in encoded]
    start = time.perf_counter()
    sample = States(model, encoded, places, folder)
    reading = (time.perf_counter() - start) * len(requests) / len(encoded)

    states = sample.at(0)[:, torch.arange(len(requests)) % len(encoded)].to(model.device)
    start, training = time.perf_counter(), 3 * len(requests) // 4
    for count in (4, 2):  # labels, each with its control
        labels = states.new_zeros(len(requests), count)
        probe_scores(states, labels, labels[0].bool(), training, 0)
    return _READINGS * reading + len(sample.layers) * (time.perf_counter() - start)


def _layer_scores(
    states: list[States], layer: int, labels: torch.Tensor, training: int, seed: int
) -> torch.Tensor:
    """[kinds, positions, controls, labels]. The prime's structure is read after a lead-in."""
    parts = []
    for own, columns in zip(states, (slice(0, 2), slice(2, 3)), strict=True):
        is_class = labels.new_tensor([name != "continuous" for name in 2 * _LABELS[columns]]).bool()
        wanted = labels[:, :, columns].flatten(1)
        scores = probe_scores(own.at(layer).to(labels.device), wanted, is_class, training, seed)
        parts.append(scores.unflatten(-1, (2, -1)))
    return torch.cat(parts, dim=-1)


def _labels(logps: NDArray[np.float64], training: int, seed: int) -> torch.Tensor:
    """[trials, 2, labels]: the true ones, then each shuffled within training and within test."""
    trial = np.arange(len(logps))
    true = np.column_stack([trial % 2 == 0, logps - logps[trial ^ 1], trial % 4 < 2])
    rng = np.random.default_rng(seed)
    shuffled = np.vstack([rng.permuted(part, axis=0) for part in np.split(true, [training])])
    return torch.tensor(np.stack([true, shuffled], axis=1), dtype=torch.float32)
