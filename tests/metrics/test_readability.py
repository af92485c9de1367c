import json
import sys
import zipfile
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import nltk
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from textstat.textstat import textstatistics

from simpletext_bench import Scorer, TextScorer, baseline, compare, load_collection
from simpletext_bench.comparison import batch
from simpletext_bench.errors import InputError
from simpletext_bench.metrics.items import ItemBatch
from simpletext_bench.metrics.readability import Readability, compute_readability_scores
from simpletext_bench.text.english_lexicon import EnglishLexicon
from simpletext_bench.text.hyphenation import create_hyphenation_counter, remove_punctuation
from simpletext_bench.text.languages import Language
from tests.grouped_data import create_grouped_collection, create_truncating_run, repeat_values
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

CASES = read_json(Path(__file__).parent / "recorded/textstat.json")["cases"]
ENGLISH_CASES = [case for case in CASES if case["language"] == "en"]
# textstat's method for each key, with its further arguments.
TEXTSTAT_METHODS = {
    "textstat_fkgl": ("flesch_kincaid_grade",),
    "textstat_reading_ease": ("flesch_reading_ease",),
    "dale_chall": ("dale_chall_readability_score",),
    "coleman_liau": ("coleman_liau_index",),
    "smog": ("smog_index",),
    "ari": ("automated_readability_index",),
    "gunning_fog": ("gunning_fog",),
    "lix": ("lix",),
    **{f"wiener_{variant}": ("wiener_sachtextformel", variant) for variant in range(1, 5)},
    "szigriszt_pazos": ("szigriszt_pazos",),
    "gulpease": ("gulpease_index",),
}
TEXT_PIECES = [
    *"    ..!?'’-,(\n\xa0\x1c_²Σİ\u0301\u212a\ud800",
    *["the ", "Pain ", "fell ", "3.5 ", "don't", "DON'T", "'ve", "'s", "L'", "shh", "hmm", "anaesthetic", "posterior"],
    *["naïve", "İstanbul", "İtaly", "another", "Behandlung", "intervención", "mg", "42"],
]
TEXTS = st.lists(st.sampled_from(TEXT_PIECES), max_size=40).map("".join) | st.text() | st.text("aeinrstlc'1_ ")


def score_text(text, language="en"):
    return {key: scores.item() for key, scores in compute_readability_scores([text], Language(language)).items()}


def assert_matches_textstat(texts, language, keys=None):
    oracle = textstatistics()
    oracle.set_lang("en_US" if language == "en" else language)
    scores = compute_readability_scores(texts, Language(language))
    for key in keys or scores:
        method, *arguments = TEXTSTAT_METHODS[key]
        expected = [getattr(oracle, method)(text, *arguments) for text in texts]
        assert scores[key].tolist() == pytest.approx(expected, abs=1e-9), key


@pytest.fixture(scope="module")
def nltk_cmudict(shared, tmp_path_factory):
    """Put CMUdict 0.7a on NLTK's search path, so that textstat does not download it."""
    directory = tmp_path_factory.mktemp("nltk_data")
    with zipfile.ZipFile(shared / "data/cmudict/cmudict.zip") as archive:
        archive.extractall(directory / "corpora")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(nltk.data, "path", [str(directory)])
        monkeypatch.setattr(nltk, "download", lambda *_, **__: pytest.fail("textstat did not find CMUdict"))
        yield directory / "corpora/cmudict/cmudict"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_readability_matches_recorded_textstat_scores(case):
    assert score_text(case["text"], case["language"]) == pytest.approx(case["scores"], abs=1e-6)


@given(texts=st.lists(TEXTS, max_size=3))
@example(texts=["", " ", "...", "Shh.", "İtaly", "one two. one two three"])
def test_english_readability_matches_textstat(nltk_cmudict, texts):
    assert_matches_textstat(texts, "en")


@pytest.mark.parametrize(
    ("language", "keys"), [("en", ["coleman_liau", "ari", "lix"]), ("de", None), ("es", None), ("it", None)]
)
@given(texts=st.lists(TEXTS, max_size=2))
def test_readability_without_cmudict_matches_textstat(language, keys, texts):
    assert_matches_textstat(texts, language, keys)


def test_english_lexicon_matches_every_entry_of_both_lists(nltk_cmudict):
    expected_syllables = {}
    for word, _, phones in (line.split(" ", 2) for line in nltk_cmudict.read_text("utf-8").splitlines()):
        expected_syllables.setdefault(word.lower(), sum(map(phones.count, "012")))
    easy_words = set((files("textstat") / "resources/en/easy_words.txt").read_text("utf-8").splitlines())
    words = [word for word in expected_syllables.keys() | easy_words if remove_punctuation(word) == word]
    lexicon, count_by_hyphenation = EnglishLexicon(), create_hyphenation_counter("en")

    assert len(words) > 120_000
    assert all(map(str.isascii, words))
    assert [lexicon.count_syllables(word) for word in words] == [
        expected_syllables[word] if word in expected_syllables else count_by_hyphenation(word) for word in words
    ]
    assert {word for word in words if not lexicon.is_hard_word(word)} == easy_words.intersection(words)


@pytest.mark.parametrize("run", ["copy", "cut", "llm"])
def test_cochrane_run_readability_matches_textstat(shared, run):
    directory = shared / "expected/simplification"
    expected = read_json(shared / "expected/standard-metrics/textstat-0.7.13.json")
    methods = {key: TEXTSTAT_METHODS[key][0] for key in ENGLISH_CASES[0]["scores"]}
    sentences = defaultdict(list)
    for row in read_json(directory / f"{run}.json"):
        sentences[row["pair_id"]] += row["prediction"].split()
    pair_ids = read_json(shared / "expected/standard-metrics/cases.json")["pair_ids"]
    documents = [" ".join(sentences[pair_id]) for pair_id in pair_ids]
    collection = load_collection(
        task="simplification", sources=directory / "sources.json", references=directory / "references.json"
    )

    scores = Scorer(collection, ["readability"]).score(directory / f"{run}.json").scores

    for key, method in methods.items():
        assert scores[key] == pytest.approx(expected["runs"][run][method], abs=1e-6), key
    if run in expected["items"]:
        for key, item_scores in compute_readability_scores(documents, Language()).items():
            assert item_scores.tolist() == pytest.approx(expected["items"][run][methods[key]], abs=1e-6), key


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("Shh.", "textstat_fkgl", 0),  # CMUdict's entry has no vowel
        ("The favour fell.", "textstat_fkgl", 0.39 * 3 + 11.8 * 3 / 3 - 15.59),  # 0.7a lacks "favour"
        ("Pain fell by 3.5 points in most people.", "lix", 8 / 2),
        ("We help.", "dale_chall", 0.0496 * 2),
        ("We helped.", "dale_chall", 15.79 / 2 + 0.0496 * 2 + 3.6365),
        ("I don't.", "dale_chall", 0.0496 * 2),
        ("I don’t.", "dale_chall", 15.79 / 2 + 0.0496 * 2 + 3.6365),
    ],
)
def test_readability_matches_worked_examples(text, key, expected):
    assert score_text(text)[key] == pytest.approx(expected)


def test_readability_ignores_default_locale_of_textstat_rs():
    import textstat_rs

    expected = score_text("A colourful day.")
    textstat_rs.set_lang("en_GB")
    try:
        assert score_text("A colourful day.", "en-GB") == expected
    finally:
        textstat_rs.set_lang("en_US")


def test_text_scorer_gives_mean_of_item_scores():
    texts = [case["text"] for case in ENGLISH_CASES]
    scorer = TextScorer(["The pain fell."] * len(texts), [["Pain fell.", "Less pain."]] * len(texts), "readability")
    scores = scorer.corpus(texts)
    for key in ENGLISH_CASES[0]["scores"]:
        assert scores[key] == pytest.approx(sum(case["scores"][key] for case in ENGLISH_CASES) / len(texts), abs=1e-6)


@pytest.mark.parametrize(
    ("case_name", "language", "signature"),
    [("copy", "en", "textstat-0.7.13+cmudict-0.7a"), ("it_easy", "it", "textstat-0.7.13")],
)
def test_lines_gives_keys_and_signature_of_language(tmp_path, case_name, language, signature):
    (case,) = [case for case in CASES if case["name"] == case_name]
    path = tmp_path / "texts.txt"
    path.write_text(case["text"], encoding="utf-8")
    options = ["--sources", path, "--references", path, "--language", language, "--metrics", "readability", "--json"]
    result = json.loads(run_cli("lines", path, *options).stdout)
    assert {key: value for key, value in result["scores"].items() if key in TEXTSTAT_METHODS} == pytest.approx(
        case["scores"], abs=1e-6
    )
    assert f"|readability:{signature}|" in result["signature"]


def test_multilingual_collection_gets_keys_of_each_language():
    collection = load_collection(DEMO_DATA / "multilingual/dev")
    scores = Scorer(collection, ["readability"]).score(baseline("copy", collection)).scores
    assert scores.keys() >= {"en_dale_chall", "en_lix", "es_lix", "es_szigriszt_pazos"}
    assert not scores.keys() & {"es_dale_chall", "en_szigriszt_pazos", "zh_lix", "lix"}


def test_group_scores_equal_scores_of_group_alone():
    collection, separate = (create_grouped_collection(values) for values in (repeat_values(a=4, b=3), ["a"] * 4))
    grouped_scores, expected = (
        Scorer(data, ["readability"]).score(create_truncating_run(data)).scores for data in (collection, separate)
    )
    assert grouped_scores["lix"] == pytest.approx(5)  # five short words
    for key in ENGLISH_CASES[0]["scores"]:
        assert grouped_scores[f"a_{key}"] == pytest.approx(expected[key])


def test_compare_gives_same_readability_in_worker_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_POOL_STARTUP_SECONDS", 0)
    monkeypatch.setattr(batch, "count_usable_cpus", lambda: 2)
    collection, metrics = create_grouped_collection(["a"] * 6), ["sari", "readability"]
    paths = {
        f"cut{count}": write_json(
            tmp_path / f"cut{count}.json", create_truncating_run(collection, count, run_id=f"cut{count}")
        )
        for count in range(1, 6)
    }
    ranking = compare(list(paths.values()), collection, metrics, parallel=True)
    assert len(ranking) == len(paths)
    for row in ranking:
        expected = Scorer(collection, metrics).score(paths[row["run_id"]]).scores
        assert (row["dale_chall"], row["ari"]) == pytest.approx((expected["dale_chall"], expected["ari"]))


@pytest.mark.parametrize(
    ("language", "libraries"),
    [("en-GB", {"textstat-rs", "pyphen"}), ("de", {"pyphen"}), ("es", {"pyphen"}), ("it", set()), ("sv", set())],
)
def test_bundle_libraries_depend_on_language(language, libraries):
    assert Readability(ItemBatch([], Language(language)), {}).get_bundle_libraries().keys() == libraries


def test_only_english_requires_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "textstat_rs", None)
    assert score_text("El dolor se calmó.", "es").keys() == {"lix", "szigriszt_pazos"}
    with pytest.raises(InputError, match=r"requires textstat_rs for English texts.*\.\[readability\]"):
        score_text("Pain fell.")
