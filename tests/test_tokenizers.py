"""The scoring convention under each kind of tokenizer."""

import shutil

import pytest
import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from ife.backends.hf.encoding import Encoder
from ife.records import Request, Unit, UserError
from ife.store.store import Store
from tests.conftest import GPT2
from tests.scoring import score_corpus
from tests.settings import concat_mode, file_corpus, local_model
from tests.slow_reference import SlowModel
from tests.test_corpus_file import HEADER
from tests.test_finetune import finetune, run
from tests.tiny_models import CONTEXT_LENGTH, llama_tokenizer

NON_LATIN = ["Она дала ему книгу.", "彼は犬に骨をあげた。", "أعطت الكتاب له.", "👩‍🔬 ने दिया।"]
TEMPLATE = (
    "{{ bos_token }}{{ strftime_now('%Y') }}{% for m in messages %}"
    "{{ '[INST] ' + m.content + ' [/INST] ' if m.role == 'user' else m.content + eos_token }}"
    "{% endfor %}"
)


def word_tokenizer(**special):
    """A full stop merges with the word after it. There is no padding token."""
    words = ["<end>", "<unk>", "A", " cat", ".", ". The", "The", " dog"]
    core = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Split(Regex(r"\. The| ?\w+|\."), "isolated")
    return PreTrainedTokenizerFast(tokenizer_object=core, **special)


def test_without_a_bos_the_eos_starts_and_a_token_across_the_join_is_the_targets():
    encoder = Encoder(word_tokenizer(eos_token="<end>"), None)
    assert encoder.encode([Request("The dog.", "A cat."), Request("The dog.")]) == [
        ([0, 2, 3, 5, 7, 4], 3, [3, 7, 8]),
        ([0, 6, 7, 4], 1, [3, 7, 8]),
    ]


def test_a_tokenizer_with_nothing_to_start_from_is_refused():
    with pytest.raises(UserError, match=r"Set model\.start_token"):
        Encoder(word_tokenizer(), None)


def test_ordinary_tokens_are_found_behind_a_thousand_special_ones():
    special = [f"<SPECIAL_{number}>" for number in range(1000)]  # as in Mistral NeMo's
    words = [*special, *(f"word{number}" for number in range(24))]
    core = Tokenizer(models.BPE({word: i for i, word in enumerate(words)}, []))
    core.add_special_tokens(special)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token=special[1])
    assert Encoder(tokenizer).ordinary_tokens(12) == list(range(1012, 1024))


def test_an_automatic_bos_is_not_doubled():
    tokenizer = llama_tokenizer()
    assert tokenizer.convert_ids_to_tokens(tokenizer.encode("The"))[:2] == ["<s>", "▁The"]
    for target in ("The pilot sent it.", "Žofie 猫.", "The </s> stays text.", *NON_LATIN):
        requests = [Request(target, "A chef left."), Request(target)]
        primed, alone = Encoder(tokenizer, None).encode(requests)
        assert primed.tokens[0] == alone.tokens[0] == tokenizer.bos_token_id
        assert not set(primed.tokens[1:]) & set(tokenizer.all_special_ids)
        assert primed.tokens[primed.first_scored :] == alone.tokens[1:]
        assert tokenizer.decode(primed.tokens[1 : primed.first_scored]) == "A chef left."
        assert primed.ends[-1] == alone.ends[-1] == len(target)


def test_non_latin_text_equals_the_slow_reference(gpt2, tiny):
    requests = [Request(text, context) for text in NON_LATIN for context in ("", *NON_LATIN[:2])]
    for model, name in ((gpt2, GPT2), (local_model(name=tiny()).load(), tiny())):
        slow = SlowModel(name)
        expected = [slow.logp(request.text, request.context) for request in requests]
        assert [s.total for s in model.score(requests)] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("architecture", "mode"), [("llama", concat_mode()), ("mpt", finetune("lora"))]
)
def test_a_trial_past_the_context_is_refused_with_its_row(tiny, tmp_path, architecture, mode):
    long = "猫" * (25 if mode == concat_mode() else 50)  # in concat, each half fits
    rows = [
        HEADER,
        "a,B.,C.,d,E.,F.",
        "",
        f"a,{long}.,C.,d,{long}.,F.",
        "a,B.,C.,d,G.,H.",
    ]
    (tmp_path / "my.csv").write_text("\n".join(rows), encoding="utf-8")
    corpus, store = file_corpus(path=tmp_path / "my.csv").build(), Store(dir=tmp_path)
    with pytest.raises(UserError, match=rf"my.csv, line 4: .* reads at most {CONTEXT_LENGTH}"):
        score_corpus(corpus, local_model(name=tiny(architecture)), mode, store)
    assert not list(tmp_path.rglob("*.parquet"))


@pytest.fixture(scope="module")
def chat_model(tiny, tmp_path_factory):
    folder = shutil.copytree(tiny(), tmp_path_factory.mktemp("chat") / "model")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    return str(folder)


def test_a_chat_model_reads_plain_text_unless_asked(chat_model):
    prime, target, slow = "A chef left.", "The pilot sent it.", SlowModel(chat_model)
    (plain,) = local_model(name=chat_model).load().score([Request(target, prime)])
    assert plain.total == pytest.approx(slow.logp(target, prime), abs=1e-3)

    def as_reply(text, context):  # as Meta encodes it: BOS, then a text with its space marker
        before, whole = (
            slow.tokens(f"01 Jan 2025[INST] {context} [/INST]{end}") for end in ("", f" {text}")
        )
        logps = slow.network(torch.tensor([whole])).logits[0].log_softmax(-1)
        return sum(logps[i - 1, whole[i]].item() for i in range(len(before), len(whole)))

    model = local_model(name=chat_model, chat_template=True).load()
    for context in (prime, ""):
        (scores,) = model.score([Request(target, context)])
        assert scores.total == pytest.approx(as_reply(target, context), abs=1e-3)
    trained = run(finetune("lora"), model, [Unit(prime, (target,))])[prime]
    assert trained.prime.total == pytest.approx(as_reply(prime, ""), abs=1e-3)
    with pytest.raises(UserError, match="special tokens"):
        model.score([Request("The </s> end.")])


def test_a_missing_chat_template_is_named(tiny):
    with pytest.raises(UserError, match="it has none"):
        local_model(name=tiny(), chat_template=True).load()
