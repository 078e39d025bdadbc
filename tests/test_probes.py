import pandas as pd
import pytest
import torch

from ife.corpus.files.alignment import find_regions, find_verb
from ife.records import Request
from ife.report.dashboard.page import write_dashboard
from ife.studies.probes.classifiers import probe_scores
from ife.studies.probes.examples import places_in, split_items
from ife.studies.probes.states import States
from tests.browser import opened, plotted
from tests.command import job_folders, read_wandb, run_command
from tests.settings import generated_corpus, local_model
from tests.slow_reference import SlowModel


def test_positions_come_from_the_regions(gpt2):
    twins = "The chef yodeled a xylophone tune to me.", "The chef yodeled me a xylophone tune."
    found = []
    for sentence, regions in zip(twins, find_regions(twins, find_verb(twins)), strict=True):
        (encoded,) = gpt2.encoder.encode([Request(sentence, "A man left.")])
        tokens = [encoded.tokens[place] for place in places_in(encoded, regions)]
        found.append([gpt2.encoder._tokenizer.decode(token) for token in tokens])
    assert found == [[".", "eled", "yl", " tune", " to"], [".", "eled", " me", " me", " a"]]


@pytest.mark.parametrize("architecture", ["gpt2", "llama"])
def test_states_equal_transformers_own(tiny, tmp_path, architecture):
    model, slow = local_model(name=tiny(architecture)).load(), SlowModel(tiny(architecture))
    texts = [f"The pilot sent {'the map ' * (n * 7 % 40)}to her." for n in range(12)]
    encoded = model.encoder.encode(list(map(Request, texts)))
    places = [[1, len(each.tokens) - 2] for each in encoded]
    states = States(model, encoded, places, tmp_path)
    assert states.layers == range(3)
    for layer in (0, 1):
        expected = [slow.states(text, layer)[own] for text, own in zip(texts, places, strict=True)]
        torch.testing.assert_close(
            states.at(layer), torch.stack(expected, dim=1), atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("seed", range(5))
def test_no_verb_is_in_both_training_and_test(seed):
    training, test = split_items(generated_corpus(targets_per_verb=8).build(), 200, seed)
    verbs = [
        {twins.group for i in side for twins in (i.prime, i.target)} for side in (training, test)
    ]
    assert (len(training), len(test), verbs[0] & verbs[1]) == (150, 50, set())


def test_probes_learn_what_is_there_and_no_more():
    states = torch.randn(2, 3000, 6, generator=torch.Generator().manual_seed(0))
    x, y = states[0, :, 0], states[0, :, 1]
    labels = torch.stack([x > 0, x * y > 0, 10 * x + 50], dim=1).float()
    linear, deep = probe_scores(states, labels, torch.tensor([True, True, False]), 2000, 0)
    assert min(linear[0, 0], deep[0, 0], deep[0, 1]) > 0.9
    assert max(linear[0, 1], *linear[1, :2], *deep[1, :2]) < 0.6
    assert max(linear[0, 2], deep[0, 2]) < 1.5
    assert min(linear[1, 2], deep[1, 2]) > 7


def test_the_command_finds_the_structure_after_the_verb_and_not_before(tmp_path):
    settings = "model.name=distilbert/distilgpt2", "study.pairs=80"
    process = run_command(tmp_path, *settings, module="ife.probe")
    assert process.returncode == 0, process.stderr
    (folder,) = job_folders(tmp_path)
    table = pd.read_csv(folder / "probes.csv")
    assert " ".join(table.columns) == "layer position probe label control score"
    assert len(table) == 7 * 5 * 2 * 3 * 2
    binary = table.query("label == 'binary'").groupby(["control", "position"])["score"]
    assert binary.max()[False][["period", "verb"]].tolist() == pytest.approx([0.5, 0.5], abs=0.02)
    assert binary.mean()[False].filter(like="np1").min() > 0.95
    assert binary.mean()[True].max() < 0.6
    assert (
        table.query("label == 'prime' and position == 'period' and not control")["score"].max()
        > 0.95
    )

    # The embeddings know a token's place, but nothing of the prime.
    assert table.query("label == 'prime' and layer == 0")["score"].max() < 0.7
    assert not list(folder.glob(".states*"))
    (run,) = folder.glob("wandb/offline-run-*")
    assert read_wandb(run)["summary"]["probes/binary/linear/np1_end/best"] > 0.95
    with opened(write_dashboard([folder], tmp_path / "d.html").page) as page:
        maps = plotted(page, "maps")
    (trace,), _ = next(chart for name, chart in maps.items() if name.endswith("binary, linear"))
    assert (len(maps), trace["z"][3][1]) == (12, pytest.approx(0.5, abs=0.02))
