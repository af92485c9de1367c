import csv

import pandas as pd
import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score
from tests.formats.helpers import (
    CASES,
    PASSAGES,
    assert_read_as,
    build_passage_collection,
    build_passage_rows,
    format_unquoted_table,
    score_case,
)
from tests.helpers import run_cli


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize("first_text", ["Pain was\rmuch less than before.", 'Pain was\r"much" less than before.'])
def test_carriage_return_inside_cell_does_not_end_row(write_file, first_text, line_ending):
    texts = [first_text, "Side effects were very rare."]
    assert_read_as(texts, write_file(format_unquoted_table(texts).replace("\n", line_ending)))


def test_carriage_return_ends_row_in_file_without_line_feeds(write_file):
    texts = ["Pain was much less than before.", "Side effects were very rare."]
    assert_read_as(texts, write_file(format_unquoted_table(texts).replace("\n", "\r")))


def test_unquoted_tsv_references_with_quotes_lose_no_row():
    result = score_case("tsv-quotes", "run.json", PASSAGES, "src.json", "ref.tsv")
    assert (result["published"]["count"], result["scores"]["bleu"]) == (3, pytest.approx(100))


@pytest.mark.parametrize(
    "texts",
    [
        ['"Pain relief was weak.', "Side effects were rare.", 'We were surprised."'],
        ['"Pain relief was weak.', "Side effects were rare."],
        ['"Pain" is what they felt.', 'They called it "mild" at first.'],
        ['"Pain relief was weak, we said."', 'They called it "mild" at first.'],
        ['"Pain relief was weak.', '"Side effects were rare.'],
        ['"Pain relief was weak."', "Side effects were rare."],  # no writer would quote only the first
        ['"Pain was weak, we said."', "Side effects were rare, too."],  # Excel would quote both
    ],
)
def test_quotes_in_unquoted_tsv_are_text(write_file, texts):
    assert_read_as(texts, write_file(format_unquoted_table(texts)))


@pytest.mark.parametrize(
    "rows",
    [
        'A1\t"Pain was weak, we said."\r\nA2\tSide effects were rare.\r\n',  # Excel
        'A1\t"Pain was weak, we said."\nA2\t"Side effects were rare."\n',
        'A1\t"Pain was weak,\nwe\tsaid."\nA2\tSide effects were rare.\n',
    ],
)
def test_quotes_added_by_csv_writer_are_removed(write_file, rows):
    assert_read_as(["Pain was weak, we said.", "Side effects were rare."], write_file(format_unquoted_table([]) + rows))


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("enclosed_id", ["A2", "A9"], ids=["present", "unknown"])
def test_multiline_quoted_cell_may_contain_row_like_line_unless_run_lacks_that_id(write_file, delimiter, enclosed_id):
    texts = [f"We found this.\n{enclosed_id}{delimiter}Pain eased.\nThat is all.", "Side effects were rare."]
    assert_read_as(texts, write_file(pd.DataFrame(build_passage_rows(texts)).to_csv(sep=delimiter, index=False)))


def test_multiline_cell_that_resembles_missing_row_is_accepted_only_with_quote_all(write_file):
    frame = pd.DataFrame(build_passage_rows(["We found this.\nA2,Pain eased.\nThat is all."]))
    collection = build_passage_collection(["Pain eased.", "It was rare."])
    with pytest.raises(InvalidRunError, match=r"line 2: a quoted cell extends to line 4.*QUOTE_ALL"):
        score(write_file(frame.to_csv(index=False)), collection)
    assert score(write_file(frame.to_csv(index=False, quoting=csv.QUOTE_ALL)), collection).scores["coverage"] == 0.5


def test_unbalanced_quotes_drop_no_source_row(write_file):
    content = format_unquoted_table(['"Pain waned.', "It was rare.", 'We ate."']).replace(
        "simplified_snt", "source_snt"
    )
    assert len(load_collection(task=PASSAGES, sources=write_file(content)).sources) == 3


@pytest.mark.parametrize("separator", ",;|")
def test_stray_quotes_that_merge_several_csv_rows_into_one_cell_are_rejected(write_file, separator):
    texts = ['"Pain relief was weak.', "Side effects were rare.", 'We were surprised."']
    with pytest.raises(InvalidRunError, match="line 2: a quoted cell extends to line 4"):
        score(write_file(format_unquoted_table(texts, separator)), build_passage_collection(texts))


def test_mixed_escaped_and_bare_quotes_are_rejected(write_file):
    texts = ['"They said ""no"" to it."', 'They called it "mild" at first.']
    with pytest.raises(InvalidRunError, match="line 3: a bare quote"):
        score(write_file(format_unquoted_table(texts)), build_passage_collection(texts))


def test_multiline_cell_with_commas_is_one_text(write_file):
    texts = ["We found that\nCOVID-19, like flu, spreads.\n1,000 people took part.", "Side effects were rare."]
    assert_read_as(texts, write_file(pd.DataFrame(build_passage_rows(texts)).to_csv(index=False)))


def test_tabs_in_last_column_are_text():
    directory = CASES / "tab-in-last-column"
    run_cli("validate", directory / "run.json", "--task", PASSAGES, "--sources", directory / "sources.tsv")
    sources = load_collection(task=PASSAGES, sources=directory / "sources.tsv").sources
    assert sources[1]["source_snt"] == "A shift in the index (type\t2\tonly) was observed."


@pytest.mark.parametrize(
    "content",
    [
        "snt_id\tsimplified_snt\nA1\tPain eased.\t0.9\nA2\tIt was rare.\t0.8\n",
        "snt_id\tsimplified_snt\trun_id\nA1\tPain\teased.\ta_b_c\nA2\tIt was rare.\ta_b_c\n",
        "snt_id\tsource_snt\tsimplified_snt\nA1\tIt\twaned.\tPain eased.\nA2\tScarce.\tIt was rare.\n",
        "note\tsnt_id\tsimplified_snt\nvery\tgood\tA1\tPain eased.\nbad\tA2\tIt was rare.\n",
        "snt_id\tsimplified_snt\trun_id\nA1\tPain\neased.\ta_b_c\nA2\tIt was rare.\ta_b_c\n",
    ],
)
def test_ragged_row_with_possibly_shifted_cells_is_rejected(write_file, content):
    with pytest.raises(InvalidRunError, match=r"line [23]: got \d cells"):
        score(write_file(content), build_passage_collection(["Pain eased.", "It was rare."]))


def test_repeated_header_must_match_first_header(write_file):
    texts = ["Pain was much less than before.", "Side effects were very rare."]
    first_file = f"snt_id,simplified_snt,run_id\nA1,{texts[0]},a_b_c\n"
    assert_read_as(texts, write_file(f"{first_file}SNT_ID,Simplified_snt,run_id\nA2,{texts[1]},a_b_c\n\x1a"))
    with pytest.raises(InvalidRunError, match="line 3: a second header"):
        score(
            write_file(f"{first_file}snt_id,run_id,simplified_snt\nA2,a_b_c,{texts[1]}\n"),
            build_passage_collection(texts),
        )


def test_na_in_optional_text_column_is_rejected(write_file):
    sources = [{"snt_id": "A1", "source_snt": "Analgesia was attenuated."}]
    references = write_file("snt_id,term,corrected,difficulty\nA1,analgesia,NA,1\n")
    with pytest.raises(InputError, match=r'line 2: `corrected` is "NA"\. Use an empty cell'):
        load_collection(task="term-spotting", sources=sources, references=references)


def test_quoted_cell_may_end_in_newline():
    result = score_case("csv-cell-ends-in-newline", "run.json", PASSAGES, "data.csv", "data.csv")
    assert result["published"]["count"] == 3
