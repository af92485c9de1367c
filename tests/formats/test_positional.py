import pytest

from simpletext_bench import InputError, InvalidRunError, Scorer, load_collection, score
from tests.formats.helpers import CASES, LEXICAL, score_case
from tests.helpers import run_cli

LEXICAL_ITEMS = [
    {
        "sentence": "Pain was attenuated, we found.",
        "word": "attenuated",
        "a": "reduced",
        "b": "eased",
        "n": 1,
        "tag": "VERB",
    },
    {"sentence": "It raises mortality.", "word": "mortality", "a": "death", "b": "deaths", "n": 2, "tag": "NN"},
]


def format_lexical_table(header, row):
    return (header + "\n" + "".join(row.format(**item) + "\n" for item in LEXICAL_ITEMS)).replace("→", "\t")


def build_lexical_collection(references=None):
    rows = [
        {"sentence": item["sentence"], "complex_word": item["word"], "substitutes": [item["a"], item["b"]]}
        for item in LEXICAL_ITEMS
    ]
    return load_collection(task=LEXICAL, sources=rows, references=references or rows)


def test_quoted_substitutes_score_as_unquoted():
    plain, quoted = (
        score_case("tsar-quoted-candidates", run, LEXICAL, "sources.tsv", "gold.tsv")
        for run in ("plain.tsv", "run.tsv")
    )
    assert quoted["scores"] == plain["scores"]
    assert quoted["scores"]["acc_at_1"] == 1


def test_lexical_run_with_repeated_sentence_and_word_is_scored_with_warning():
    result = score_case("tsar-repeated-item", "run.tsv", LEXICAL, "sources.tsv", "gold.tsv")
    assert (result["scores"]["acc_at_1"], result["scores"]["acc_at_1_top1"]) == (1, 0.5)
    assert '"precarious" in line 1' in result["warnings"][0]


def test_substitute_columns_are_selected_by_name():
    def score_run(run, exit_code=0):
        return score_case("lexical-columns", run, LEXICAL, "ref.tsv", "ref.tsv", exit_code)

    assert score_run("candidates.csv")["scores"]["acc_at_1"] == 1
    assert 'the columns "model", "s1", "s2"' in score_run("extra.csv", exit_code=1)
    assert score_run("caps.tsv")["scores"]["acc_at_1"] == 0
    assert "Letter case alone" in score_run("caps.tsv")["warnings"][0]
    assert score_run("empty.json")["scores"]["coverage"] == 0.5


def test_lexical_tsv_with_id_column_requires_header(tmp_path):
    result = score_case("lexical-extra-columns", "run.tsv", LEXICAL, "with-header.tsv", "with-header.tsv")
    assert (result["scores"]["acc_at_1"], result["scores"]["coverage"]) == (1, 1)
    file = CASES / "lexical-extra-columns/with-ids.tsv"
    options = ["--task", LEXICAL, "--sources", file, "--references", file, "-o", tmp_path / "out"]
    assert 'in the second, got "en_1"' in run_cli("import", "files", *options, exit_code=2).stderr


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("context→target→sub1→sub2", "{sentence}→{word}→{a}→{b}"),
        ("sentence→word", "{sentence}→{word}→{a}→{b}"),
        ("id→sentence→complex_word→substitute_1→substitute_2", "{n}→{sentence}→{word}→{a}→{b}"),
        ("complex_word→sentence→substitutes", "{word}→{sentence}→{a}→{b}"),
        ("sentence→complex_word→model→substitute 1→substitute 2→score", "{sentence}→{word}→gpt→{a}→{b}→0.{n}"),
        ("sentence→complex_word→substitutes→Unnamed: 3", "{sentence}→{word}→{a}→{b}"),
        ("sentence→complex_word→substitutes→model→", "{sentence}→{word}→['{a}', '{b}']→gpt→"),
        ("sentence→complex_word→0→1", "{sentence}→{word}→{a}→{b}"),
        ("", "{sentence}→{word}→['{a}', '{b}']"),
        ("", '"{sentence}"→{word}→"{a}"→{b}'),
        ("", '"{sentence}",{word},{a},{b}'),
    ],
)
def test_lexical_table_with_unambiguous_columns_is_read_as_references_and_run(write_file, header, row):
    file = write_file(format_lexical_table(header, row))
    assert Scorer(build_lexical_collection(file)).signature == Scorer(build_lexical_collection()).signature
    assert score(file, build_lexical_collection()).scores["recall_at_2"] == 1


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("", "{word}→{sentence}→{a}→{b}", "a sentence in the first cell"),
        ("", "{n}→{sentence}→{word}→{a}", "a sentence in the first cell"),
        ("", "{sentence}→{a}→{word}", "a sentence in the first cell"),
        ("", "{sentence}→{word}→0.{n}→{a}→{b}", "without scores"),
        ("", "{sentence}→{word}→{a}→0.{n}→{b}", "without scores"),
        ("", "{sentence}→{word}→{a}:{n}→{b}:{n}", "without scores"),
        ("", "{sentence}→{word}→{tag}→{a}→{b}", "tags"),
        ("", "{sentence}→{word}→{a}→{b}→Not sure of {a}.", "sentences"),
        ("", "{sentence}→{word}→gpt→{a}→{b}", '"gpt" in every row'),
        ("", "{sentence}→{word}→{a}, {b}", "one word per cell"),
        ("text→word→model→first→second", "{sentence}→{word}→gpt→{a}→{b}", "hold the substitutes"),
        ("sentence→complex_word→substitutes→model", "{sentence}→{word}→{a}→{b}→gpt", "hold the substitutes"),
    ],
)
def test_lexical_table_with_ambiguous_columns_is_rejected_as_references_and_run(write_file, header, row, cause):
    file = write_file(format_lexical_table(header, row))
    with pytest.raises(InputError, match=cause):
        build_lexical_collection(file)
    with pytest.raises(InvalidRunError, match=cause):
        score(file, build_lexical_collection())


def test_lexical_tsv_is_rejected_if_substitute_column_repeats_two_remarks_in_all_rows(write_file):
    remarks = ["checked", "unsure"] * 4
    rows = [
        f"It is big{suffix}.\tbig{suffix}\tlarge{suffix}\t{remark}\n"
        for suffix, remark in zip("abcdefgh", remarks, strict=True)
    ]
    with pytest.raises(InputError, match='got "checked", "unsure" in every row'):
        build_lexical_collection(write_file("".join(rows)))


def test_quoted_cell_that_encloses_sentence_rows_is_rejected(write_file):
    with pytest.raises(InvalidRunError, match="line 1: a quoted cell extends to line 2"):
        score(write_file('"Pain waned.,waned,fell\nWe ate.",ate,dined\n'), build_lexical_collection())


def test_lexical_tsv_is_accepted_if_one_row_has_complex_word_outside_its_sentence(write_file):
    file = write_file(format_lexical_table("He went home.→go→leave→2", "{sentence}→{word}→{a}→{b}"))
    assert score(file, load_collection(task=LEXICAL, sources=file, references=file)).published["count"] == 3
