"""Writes each trial's log-prob by token, by word and by region."""

from contextlib import ExitStack

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ife.records import Corpus
from ife.runs.folder import RunFolder
from ife.scoring.scores import Scores
from ife.scoring.segments import Segments, tokens_of, word_segments
from ife.studies.priming.trials import exposure_column

_TRIALS_AT_ONCE = 100_000
_KEYS = ["item", "prime_structure", "target_structure"]


def write_breakdown(corpus: Corpus, trials: pd.DataFrame, scores: Scores, run: RunFolder) -> None:
    primed_rows = scores.find(exposure_column(corpus), trials["target"])
    unprimed_rows = scores.find("", trials["target"])
    words = word_segments(trials["target"], scores.rows, primed_rows, unprimed_rows)
    levels = {"word": words, "region": Segments(corpus.target_regions)}
    labels = trials[_KEYS].astype(dict.fromkeys(_KEYS[1:], "category"))
    token_scores = scores.rows.select(["logps", "ends"]).combine_chunks()
    writers: dict[str, pq.ParquetWriter] = {}
    with ExitStack() as stack:
        for start in range(0, len(trials), _TRIALS_AT_ONCE):
            chunk = slice(start, start + _TRIALS_AT_ONCE)
            targets = trials["target"].iloc[chunk]
            primed, unprimed = (
                token_scores.take(rows[chunk]) for rows in (primed_rows, unprimed_rows)
            )
            parts = {"token": tokens_of(targets, primed)}
            for level, segments in levels.items():
                before = segments.sums(targets, unprimed)["logp"]
                parts[level] = segments.sums(targets, primed).assign(logp_unprimed=before)
            for level, part in parts.items():
                rows = labels.take(start + part.pop("row")).reset_index(drop=True)
                part = part.drop(columns="tokens", errors="ignore").rename(columns={"name": level})
                table = _for_parquet(rows.join(part))
                if level not in writers:
                    path = run.file(f"{level}s.parquet")
                    writers[level] = stack.enter_context(pq.ParquetWriter(path, table.schema))
                writers[level].write_table(table)


def _for_parquet(frame: pd.DataFrame) -> pa.Table:
    """With plain text in place of categories, which differ from one chunk to the next."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    types = [pa.string() if pa.types.is_dictionary(f.type) else f.type for f in table.schema]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))
