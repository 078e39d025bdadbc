"""Hidden states, extracted once and kept on disk, since a large model's would fill the memory."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ife.backends.hf.encoding import Encoded
from ife.backends.hf.language_model import LanguageModel
from ife.backends.hf.layers import blocks_of, read_states


class States:
    def __init__(
        self,
        model: LanguageModel,
        sequences: Sequence[Encoded],
        places: Sequence[Sequence[int]],
        folder: Path,
    ) -> None:
        self.layers = range(len(blocks_of(model.network)) + 1)
        folder.mkdir(exist_ok=True)
        self._files = [folder / str(layer) for layer in self.layers]
        self._shape = len(sequences), len(places[0]), -1
        # Sequences of a length go together, so that little is padded.
        order = sorted(range(len(sequences)), key=lambda row: max(places[row]))
        self._rows = np.argsort(order)
        in_order = [sequences[row] for row in order], [places[row] for row in order]
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("wb")) for path in self._files]
            bar = stack.enter_context(tqdm(total=len(order), unit=" sentences", disable=None))
            for batch in read_states(model.network, *in_order, self.layers):
                for file, states in zip(files, batch, strict=True):
                    file.write(states.numpy().tobytes())
                bar.update(batch.shape[1])

    def at(self, layer: int) -> torch.Tensor:
        """[places, sequences, width]"""
        states = np.fromfile(self._files[layer], np.float32).reshape(self._shape)
        return torch.from_numpy(states[self._rows]).transpose(0, 1)
