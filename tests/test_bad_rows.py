"""What is no sentence, twin, verb or number is refused, and what only looks so is read."""

import datetime
import re
import time
import tracemalloc
import zipfile
from random import Random

import openpyxl
import pytest

from ife.corpus.files.norms import read_norms
from ife.corpus.generated.alternation import BUILT_IN, Alternation
from ife.corpus.generated.tasks import TaskCorpus
from ife.records import UserError
from ife.text_file import as_displayed, find_words
from tests.settings import file_corpus, generated_corpus
from tests.test_corpus_file import written
from tests.test_layouts import AUTHORS

DATIVES = [
    ["lend", "The nun lent a kite to us.", "The nun lent us a kite."],
    ["lend", "A cook lent the van to Jo.", "A cook lent Jo the van."],
    ["bake", "The nun baked a tart for us.", "The nun baked us a tart."],
    ["mail", "A spy mailed the key to her.", "A spy mailed her the key."],
    ["owe", "Our vet owes a coin to the boy.", "Our vet owes the boy a coin."],
]
HEADER = ["verb", "pd", "do"]


@pytest.fixture
def read(tmp_path):
    def build(*rows, **settings):
        (tmp_path / "my.csv").write_bytes(written(rows))
        return file_corpus(path=tmp_path / "my.csv", **settings).build()

    return build


def in_layout(layout, names, pairs):
    """The last pair is a prime in the last row, whatever the layout."""
    if layout == "list":
        return [["verb", *names], *pairs]
    if layout == "items":
        header = [f"{role}_{name}" for role in ("prime", "target") for name in ("verb", *names)]
        return [header, *([*pair, *pairs[0]] for pair in pairs)]
    return [
        AUTHORS,
        *(
            [pair[1 + p], pairs[0][1 + t], names[p], names[t], pair[0], pairs[0][0]]
            for pair in pairs
            for p in (0, 1)
            for t in (0, 1)
        ),
    ]


LAYOUTS = pytest.mark.parametrize("layout", ["list", "items", "trials"])
BY_DESIGN = {
    ("pd", "do"): [
        *DATIVES,
        ["give", "The noise gave a headache to him today.", "The noise gave him a headache today."],
        ["supply", "We supplied fuel to the army.", "We supplied the army with fuel."],
        ["null", "He nulled a debt for me.", "He nulled me a debt."],
        ["hand", "She handed it back to the boy.", "She handed the boy back his pen."],
    ],
    ("passive", "active"): [
        ["eat", "The fig was eaten by a bat.", "A bat ate the fig."],
        ["pick", "The hat was picked up by Al.", "Al picked the hat up."],
        ["hit", "The boy was hit.", "Someone hit the boy."],
        ["see", "He was seen by her.", "She saw him."],
    ],
    ("that", "zero"): [
        ["say", "Al said that it rained.", "Al said it rained."],
        ["know", "We knew that that dog bit.", "We knew that dog bit."],
    ],
    ("joined", "split"): [
        [verb, f"Kids {verb} {particle} the toys.", f"Kids {verb} the toys {particle}."]
        for verb, particle in [("put", "away"), ("pick", "up"), ("set", "down"), ("hand", "in")]
    ],
    ("ba", "svo"): [
        [verb, f"{who}把{what}{verb}了。", f"{who}{verb}了{what}。"]
        for verb, who, what in zip(
            "洗吃喝关", ["妈妈", "猫", "他", "老师"], "碗鱼茶门", strict=True
        )
    ],
    ("passief", "actief"): [
        [verb, f"De kat werd door de hond {done}.", f"De hond {did} de kat."]
        for verb, done, did in [
            ("zien", "gezien", "zag"),
            ("bijten", "gebeten", "beet"),
            ("volgen", "gevolgd", "volgde"),
            ("horen", "gehoord", "hoorde"),
        ]
    ],
}


@LAYOUTS
@pytest.mark.parametrize("names", BY_DESIGN, ids="-".join)
def test_twins_that_differ_by_design_are_read_but_not_once_swapped(read, layout, names):
    *pairs, (verb, one, other) = BY_DESIGN[names]
    corpus = read(*in_layout(layout, names, BY_DESIGN[names]), structures=names)
    assert (one, other) in {item.prime.sentences for item in corpus.items}
    swapped = in_layout(layout, names, [*pairs, [verb, other, one]])
    line = len(swapped) - 3 * (layout == "trials")
    with pytest.raises(UserError, match=f"line {line}: .*other way round.*check_rows=false"):
        read(*swapped, structures=names)
    assert read(*swapped, structures=names, check_rows=False).items


@pytest.mark.parametrize(
    "pair",
    [
        ["ловить", "Мышь ловится кошкой.", "Кошка ловит мышь."],
        ["물다", "소가 개에게 물렸다.", "개가 소를 물었다."],
        ["ajaa", "Kissaa ajettiin pihalla.", "Joku ajoi kissaa pihalla."],
        ["ugryźć", "Koń został ugryziony przez psa.", "Pies ugryzł konia."],
        ["sehen", "Er wurde von ihr gesehen.", "Sie sah ihn."],
    ],
)
def test_twins_with_other_case_forms_are_read(read, pair):
    assert read(*in_layout("items", ("passive", "active"), [pair])).items


@pytest.mark.parametrize("alternation", ["dative", "passive", "that"])
def test_whole_columns_that_are_swapped_or_shifted_are_refused(read, alternation):
    corpus = generated_corpus(
        alternation=alternation, pronoun_slot=None, targets_per_verb=2
    ).build()
    pairs = sorted({(item.target.group, *item.target.sentences) for item in corpus.items})
    assert read(["verb", *corpus.structures], *pairs).structures == corpus.structures
    with pytest.raises(UserError, match=r"line 2: .*other way round"):
        read(["verb", *corpus.structures[::-1]], *pairs)
    for seed in range(5):
        start = Random(seed).randrange(len(pairs) - 3)
        moved = [(*a[:2], b[2]) for a, b in zip(pairs[start:], pairs[start + 1 :], strict=False)]
        with pytest.raises(UserError, match=f"line {start + 2}: .*different words"):
            read(["verb", *corpus.structures], *pairs[:start], *moved)


@LAYOUTS
@pytest.mark.parametrize(
    ("column", "cell", "named"),
    [
        *((1, cell, "missing value") for cell in ("NA", "nan", "n/a", "null", "-", ".", "0")),
        *((0, cell, "missing value") for cell in ("NA", "NaN", "NULL", "None", "?")),
        (2, "#WERT!", "#WERT!"),
        (2, "Our vet owes the b\ufffdy a coin.", "lost a letter"),
        (2, "Our vet owes the boy a pear.", "different words"),
        (2, "Our vet lent the boy a coin.", "different words"),
        (2, "Our vet owes the boy a coin", "ends with a full stop"),
        (2, "our vet owes the boy a coin.", "begins with a capital"),
        (1, "Our vet owes a coin.", "cut short"),
        (1, "Our vet owes a boy the coin.", "has no 'to' or 'for'"),
        (0, "bake", "does not have the verb bake"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row(read, layout, column, cell, named):
    last = [*DATIVES[-1][:column], cell, *DATIVES[-1][column + 1 :]]
    lines = "(18|20)" if layout == "trials" else "6"
    with pytest.raises(UserError, match=f"line {lines}: .*{named}"):
        read(*in_layout(layout, HEADER[1:], [*DATIVES[:-1], last]))


def parts(twins):
    ends = [0, *(region.end for region in twins.regions[0])]
    texts = (twins.sentences[0][a:b].strip() for a, b in zip(ends, ends[1:], strict=False))  # noqa: RUF007
    return dict(zip((region.name for region in twins.regions[0]), texts, strict=True))


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (["senden", "Heute sandte der Koch es an uns.", "Heute sandte der Koch uns es."], None),
        (["owe", "Today the vet owes it to us.", "Today the vet owes us it."], None),
        (["owe", "The vet still owes it to us.", "The vet still owes us it."], None),
        (["owe", "Mr. Li has owed it to us too.", "Mr. Li has owed us it too."], "has owed"),
        (["gaf", "De kok gaf een vis aan ons.", "De kok gaf ons een vis."], "gaf"),
        (["see", "Al is being seen by Jo.", "Jo is seeing Al."], "is being seen"),
    ],
)
def test_regions_agree_with_the_verb_or_are_generic(read, pair, expected):
    found = parts(read(*in_layout("items", ("a", "b"), [pair])).items[0].prime)
    assert found.get("verb") == expected
    assert ("shared start" in found) == (expected is None)


@pytest.mark.parametrize(
    ("pd", "do", "verb", "theme"),
    [
        ("Al snuck a bun to us.", "Al snuck us a bun.", "sneak", "a bun"),
        ("Al texted a joke to us.", "Al texted us a joke.", "text", "a joke"),
        ("Al paid back a debt to us.", "Al paid back us a debt.", "pay", "a debt"),
        ("Al paid a debt back to us.", "Al paid us back a debt.", "pay", "a debt"),
        ("Al paid a debt back to us.", "Al paid us a debt back.", "pay", "a debt"),
        ("Al drew the back door for us.", "Al drew us the back door.", "draw", "the back door"),
        ("we sat . al fed it to us . you ran .", "i ran . al fed us it . we sat .", "feed", "it"),
        ("Jo fed it to me. Al sold tea to us.", "Jo fed me it. Al sold us tea.", "sell", "tea"),
    ],
)
def test_a_verb_that_is_not_named_is_found(read, pd, do, verb, theme):
    prime = read(["ppo", "pdo", "tpo", "tdo"], [pd, do, *DATIVES[0][1:]]).items[0].prime
    assert (prime.group, parts(prime)["theme"]) == (verb, theme)
    with pytest.raises(UserError, match="line 2: cannot find an English verb"):
        read(["ppo", "pdo", "tpo", "tdo"], ["Nu gaf hij het aan ons.", "Nu gaf hij ons het."] * 2)


def test_detached_stops_are_attached_or_reported(read, caplog):
    tokenized = ["owe", "well , al owes it to us . we wait .", "well , al owes us it . we wait ."]
    corpus = read(*in_layout("items", HEADER[1:], [tokenized]))
    assert corpus.items[0].prime.sentences[0] == "Well, al owes it to us. We wait."
    assert "space before" not in caplog.text
    read(*in_layout("items", HEADER[1:], [["owe", "Al owes it to us .", "Al owes us it ."]]))
    assert "2 sentences have a space before a full stop" in caplog.text


def test_scripts_without_spaces_and_with_joiners(read):
    prime = read(*in_layout("items", ("ba", "svo"), BY_DESIGN["ba", "svo"][:1])).items[0].prime
    assert parts(prime) == {"shared start": "妈妈", "rest": "把碗洗了", "full stop": "。"}
    assert [word[0] for word in find_words("他买了CD。")] == [*"他买了", "CD", "。"]
    assert [word[0] for word in find_words("老师 来了。")] == ["老师", "来了", "。"]
    for word in ("\u0645\u06cc\u200c\u0631\u0648\u0645", "\u0915\u094d\u200d\u0937"):
        assert as_displayed(f"\u200f{word}") == word


def workbook(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def test_workbooks_with_merged_stray_and_broken_cells(read, tmp_path):
    rows = [[*HEADER, "list"], *([*pair, "A"] for pair in DATIVES)]
    path, clean = tmp_path / "my.xlsx", read(*rows)

    def untidy(sheet):
        sheet.merge_cells("A2:A3")
        sheet.merge_cells("D2:D6")
        sheet["XFD1048576"] = "note"

    workbook(path, rows, untidy)
    tracemalloc.start()
    corpus = file_corpus(path=path).build()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (corpus, corpus.extras, peak < 20e6) == (clean, clean.extras, True)
    with pytest.raises(UserError, match=r"is a workbook.*\.xlsx"):
        file_corpus(path=path.rename(tmp_path / "book.csv")).build()
    for cell, named in (("#REF!", "#REF!"), ("=Z9", "a formula with no saved value")):
        with pytest.raises(UserError, match=f"row 7: verb is {named}"):
            file_corpus(path=workbook(path, [*rows, [cell] * 3])).build()
    with pytest.raises(UserError, match="more than 500 columns"):
        read([*HEADER, *(f"x{n}" for n in range(498))], *DATIVES)


def test_a_formulas_saved_value_and_an_ods_file_are_read(read, tmp_path):
    clean = read(HEADER, *DATIVES)
    rows = [HEADER, ["=X1", *DATIVES[0][1:]], *DATIVES[1:], ["=X2"] * 3]
    with (
        zipfile.ZipFile(workbook(tmp_path / "unsaved.xlsx", rows)) as unsaved,
        zipfile.ZipFile(tmp_path / "my.xlsx", "w") as saved,
    ):
        for name in unsaved.namelist():
            xml = re.sub(rb"><f>X1</f><v ?/>", b' t="str"><f>X1</f><v>lend</v>', unsaved.read(name))
            saved.writestr(name, xml.replace(b"><f>X2", b' t="str"><f>X2'))
    assert file_corpus(path=tmp_path / "my.xlsx").build() == clean

    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [HEADER, *DATIVES]
    )
    with zipfile.ZipFile(tmp_path / "my.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    assert file_corpus(path=tmp_path / "my.ods").build() == clean


def task(path, template="{q}: {answer}", check_rows=True):
    settings = {"demonstrations": 1, "targets": 1, "seed": 0, "check_rows": check_rows}
    settings["primes_in_a_row"] = 1
    (item,) = TaskCorpus(task=str(path), template=template, **settings).build().items
    return {parts(twins)["answer"] for twins in (item.prime, item.target)}


@pytest.mark.parametrize(
    ("value", "shown_as"),
    [(1.5, "0.00"), (0.25, "0%"), (42, "0000"), (1 / 3, "General"), (datetime.date.min, "d-mmm")],
)
def test_a_tasks_number_is_as_shown_or_refused(tmp_path, value, shown_as):
    rows = [["q", "answer"], ["a", True], ["b", -5.5]]
    assert task(workbook(tmp_path / "t.xlsx", rows)) == {"TRUE", "-5.5"}
    workbook(
        tmp_path / "t.xlsx",
        [*rows, ["c", value]],
        lambda sheet: setattr(sheet["B4"], "number_format", shown_as),
    )
    with pytest.raises(UserError, match=r"row 4: answer .*Enter it as text"):
        task(tmp_path / "t.xlsx")


def test_a_tasks_answer_holds_all_its_tokens_and_is_no_missing_value(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("q,answer\n{answer},none\nb,5%\n")
    assert task(path, "{q}: {answer}s.") == {"nones", "5%"}
    assert task(path, "{q}: {answer}.") == {"none", "5%."}
    path.write_text("q,answer\nsum,+\ndifference,-\n")
    assert task(path) == {"+", "-"}
    path.write_text("q,answer\nNorway,NO\nNamibia,NA\n")
    assert task(path, check_rows=False) == {"NO", "NA"}
    with pytest.raises(UserError, match="line 3: answer is 'NA'"):
        task(path)
    path.write_bytes("q,answer\né,e\n".encode("cp1252"))
    with pytest.raises(UserError, match=r"CSV UTF-8\)\.$"):
        task(path)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('verb,bias\nowe,"2,500"\nlend,40', "line 2: .*Write it as 2,5000 or 2500"),
        ("verb;bias\nowe;40\nlend;2.500", "line 3: .*Write it as 2.5000 or 2500"),
        ('verb,bias\nowe,"2,500.5"\nlend,40', "line 2: bias is"),
        ("verb;bias\nowe;2,500\nlend;0.4", "line 2: .*decimal or thousands"),
        ("verb,bias\nowe,inf\nlend,40", "line 2: bias is"),
        ('verb,bias\nowe,"2,500"\nlend,"0,4"', [2.5, 0.4]),
        ("verb;bias\nowe;2,500\nlend;40", [2.5, 40]),
        ("verb,bias\nowe,2.500\nlend,40", [2.5, 40]),
    ],
)
def test_a_norm_is_the_number_meant_or_refused(tmp_path, rows, expected):
    (path := tmp_path / "norms.csv").write_text(rows)
    if isinstance(expected, list):
        assert list(read_norms(path, "PD")["bias"]) == expected
    else:
        with pytest.raises(UserError, match=expected):
            read_norms(path, "PD")


BOMB = "x0: &x0 [a, b]\n" + "".join(f"x{n + 1}: &x{n + 1} [{f'*x{n}, ' * 9}]\n" for n in range(30))


def alternation(tmp_path, old, new):
    (tmp_path / "my.yaml").write_text(BUILT_IN["that"].read_text().replace(old, new), "utf-8")
    return Alternation.named(str(tmp_path / "my.yaml"))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("  argue:", "  admit:", r'line \d+: found duplicate key "admit"'),
        ("  argue:", "  Admit:", "verbs: 'admit' is there twice"),
        ("form: argued", "form: ~", "verbs: argue: form: null"),
        ("needed money", "\u2018needed money\u2019", "nouns: predicate: .*curly"),
        ("like: dative", "like: dative\ndeterminers: {a: null, b: the}", "determiners: a: null"),
        ("bare_slots: [predicate]", "bare_slots: [predicates]", "'predicates' is in bare_slots"),
        ("like: dative", "like: dative\nphrases: {bos: {a: one boss}}", "'bos' is in phrases"),
        ("like: dative", "like: dative\nphrases: {boss: {an: one boss}}", "'an' is in phrases"),
        ("like: dative", BOMB, "more than 100,000 values"),
        ("like: dative", "x: " + "[" * 400, "Correct the YAML"),
    ],
    ids=range(10),
)
def test_yaml_is_read_strictly_and_quickly(tmp_path, old, new, named):
    start = time.process_time()
    with pytest.raises(UserError, match=named):
        alternation(tmp_path, old, new)
    assert time.process_time() - start < 5


def test_yaml_keeps_words_as_words(tmp_path):
    words = '&mine [no, 007, true, "null", "“so”", \u2019t kan]\n  more: [x, y]\nneutral: []'
    text = BUILT_IN["that"].read_text()
    found = alternation(tmp_path, text[text.rindex("[") :], words)
    assert found.nouns["predicate"] == ["no", "007", "true", "null", "“so”", "\u2019t kan"]
