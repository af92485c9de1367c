from functools import cache
from importlib.util import find_spec

import pytest

from simpletext_bench.baselines import fine_tuning, models
from simpletext_bench.baselines.lsbert import candidates, complexity, generation
from simpletext_bench.baselines.lsbert.candidates import (
    deduplicate_by_lemma,
    filter_by_part_of_speech,
    load_tagger,
    remove_inflections,
)
from simpletext_bench.baselines.lsbert.complexity import ComplexityModel
from simpletext_bench.baselines.lsbert.context import WordContext, locate_word
from simpletext_bench.baselines.runner import run_baseline
from simpletext_bench.datasets.storage import create_collection, open_collection
from simpletext_bench.errors import InputError
from tests.helpers import DEMO_DATA, read_json, run_cli

pytestmark = pytest.mark.full

MASKED_MODEL = "distilbert/distilbert-base-uncased"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LEXICAL_DATA = DEMO_DATA / "lexical-simplification"
GENERATION_ONLY_OPTIONS = {
    "or_prompt": False,
    "morphology": False,
    "pos_filter": "off",
    "meaning": False,
    "ranking": "none",
}
PURCHASE = "They want to purchase a new house next year.", "purchase"
ENORMOUS = "The room was enormous.", "enormous"
RATINGS = dict.fromkeys(["dog", "house", "water", "big", "go", "eat", "day", "good"], 0.0) | dict.fromkeys(
    ["phosphorylation", "ubiquitous", "idiosyncratic", "obfuscate", "perfunctory", "mitochondrial"], 1.0
)

load_cached_model = cache(models.load_model)


@pytest.fixture(autouse=True)
def speed_up_generation(monkeypatch):
    monkeypatch.setattr(generation, "load_model", load_cached_model)
    monkeypatch.setattr(
        generation,
        "list_common_words",
        lambda language, list_all_words=generation.list_common_words: list_all_words(language)[:15_000],
    )


def require_spacy_pipeline(pipeline):
    if find_spec(pipeline) is None:
        pytest.skip(f"python -m spacy download {pipeline}")
    return pipeline


def run_lsbert(*items, language="en", train=None, **options):
    sources = [{"sentence": sentence, "complex_word": word} for sentence, word in items]
    collection = create_collection("lexical-simplification", {"source": sources}, language=language)
    options = (
        GENERATION_ONLY_OPTIONS
        | {"model": [MASKED_MODEL], "meaning_model": ENCODER, "complexity_model": ENCODER}
        | options
    )
    return [row["substitutes"] for row in run_baseline("lsbert", collection, train, **options)]


def test_lsbert_command_finds_gold_substitutes(tmp_path):
    require_spacy_pipeline("en_core_web_sm")
    data, output = LEXICAL_DATA / "dev", tmp_path / "run.json"
    run_cli("baseline", "lsbert", "--data", data, "--model", MASKED_MODEL, "--meaning-model", ENCODER, "-o", output)
    run_cli("validate", output, "--data", data)
    gold = {row["sentence"]: row["substitutes"] for row in read_json(data / "references.json")}
    assert sum(row["substitutes"][0] in gold[row["sentence"]] for row in read_json(output)) >= len(gold) / 2


@pytest.mark.parametrize("or_prompt", [False, True])
def test_generation_depends_on_complex_word_and_excludes_it(or_prompt):
    enormous_substitutes, tiny_substitutes = run_lsbert(ENORMOUS, ("The room was tiny.", "tiny"), or_prompt=or_prompt)
    assert enormous_substitutes[0] == "huge" != tiny_substitutes[0]
    assert len(enormous_substitutes) == 50 and "enormous" not in enormous_substitutes


def test_lsbert_with_pieces_2_generates_words_outside_model_vocabulary():
    vocabulary = load_cached_model(MASKED_MODEL, "AutoModelForMaskedLM", dtype="float32")[0].get_vocab()
    (one_piece_words,), (two_piece_words,) = (
        run_lsbert(PURCHASE, pieces=pieces, half=False, candidates=2000, top_k=2000) for pieces in (1, 2)
    )
    assert set(one_piece_words) <= vocabulary.keys()
    assert set(two_piece_words) - vocabulary.keys()


def test_candidates_of_two_models_are_combined():
    names = [MASKED_MODEL, "FacebookAI/roberta-base"]
    first, second = (set(run_lsbert(PURCHASE, model=name, candidates=10)[0]) for name in names)
    assert first != second
    assert set(run_lsbert(PURCHASE, model=names, candidates=10)[0]) == first | second
    assert set(run_lsbert(PURCHASE, model=names, candidates=10, combine="intersection")[0]) == first & second


def test_union_candidates_uses_lowest_score_of_list_that_lacks_candidate():
    candidate_lists = [{"a": -1, "b": -3}, {"b": -2, "c": -6}]
    assert candidates.union_candidates(candidate_lists) == {"a": -3.5, "b": -2.5, "c": -4.5}
    assert candidates.intersect_candidates(candidate_lists) == {"b": -2.5}


def test_lsbert_morphology_and_merge_forms_options_remove_inflected_candidates():
    assert {"purchased", "buy", "bought"} <= set(run_lsbert(PURCHASE)[0])
    assert "purchased" not in run_lsbert(PURCHASE, morphology=True)[0]
    assert {"buy", "bought"} & set(run_lsbert(PURCHASE, merge_forms=True)[0]) == {"buy"}
    spanish = {"tuvo": -3, "poseía": -1, "tiene": -2}
    assert remove_inflections("Posee", spanish, "es") == {"tuvo": -3, "tiene": -2}
    assert deduplicate_by_lemma(spanish, "es") == {"poseía": -1, "tiene": -2}


@pytest.mark.parametrize(
    ("pipeline", "sentence", "word", "same_tag_word", "other_tag_word"),
    [
        ("en_core_web_sm", "The pain was severe.", "severe", "bad", "increasing"),
        ("es_core_news_md", "Compró una vivienda en Madrid.", "vivienda", "casa", "de"),
    ],
)
def test_pos_filter_compares_tags_in_context(pipeline, sentence, word, same_tag_word, other_tag_word):
    candidate_lists = [{other_tag_word: 0, same_tag_word: -1}, {other_tag_word: 0}]
    filtered = filter_by_part_of_speech(
        candidate_lists, [locate_word(sentence, word)] * 2, load_tagger(require_spacy_pipeline(pipeline))
    )
    assert filtered == [{same_tag_word: -1}, {other_tag_word: 0}]


def test_pos_filter_drops_or_demotes_candidates():
    require_spacy_pipeline("en_core_web_sm")
    item = "The pain was severe.", "severe"
    off, demote, drop = (run_lsbert(item, pos_filter=mode, top_k=100)[0] for mode in ("off", "demote", "drop"))
    assert set(drop) < set(off) == set(demote)
    assert sum(map(demote.index, drop)) < sum(map(off.index, drop))


def test_similarity_ranks_synonym_above_unrelated_word():
    (without_similarity,), (with_similarity,) = (
        run_lsbert(ENORMOUS, meaning=enabled, top_k=100) for enabled in (False, True)
    )
    assert without_similarity.index("empty") < without_similarity.index("large")
    assert with_similarity.index("empty") > with_similarity.index("large")


def test_lsbert_with_infinite_ranking_weight_sorts_by_word_frequency():
    from wordfreq import zipf_frequency

    (words,) = run_lsbert(PURCHASE, ranking="frequency", ranking_weight="inf", candidates=20)
    frequencies = [zipf_frequency(word, "en") for word in words]
    assert frequencies == sorted(frequencies, reverse=True)
    assert set(words) == set(run_lsbert(PURCHASE, candidates=20)[0])


def test_lsbert_ranks_words_rated_simple_in_complexity_data_first(tmp_path):
    words = run_lsbert(PURCHASE, candidates=6)[0]
    path = tmp_path / "rated.tsv"
    path.write_text("".join(f"{word}\t{int(word in words[:3])}\n" for word in words))
    (ranked,) = run_lsbert(PURCHASE, candidates=6, ranking=None, complexity_data=path, ranking_weight="inf", epochs=8)
    assert set(ranked[:3]) == set(words[3:])


def test_derive_ratings_from_substitutes_rates_complex_word_above_its_substitute():
    train = open_collection(LEXICAL_DATA / "train")
    ratings = complexity.normalize_ratings(complexity.derive_ratings_from_substitutes(train))
    row = read_json(LEXICAL_DATA / "train/references.json")[0]
    assert ratings[row["complex_word"]] > ratings[row["substitutes"][0]]
    assert run_lsbert(PURCHASE, train=train, ranking=None, epochs=1, ranking_weight="inf") != run_lsbert(PURCHASE)


def test_complexity_model_generalizes_and_resumes_from_checkpoint(monkeypatch, tmp_path):
    ComplexityModel(ENCODER, RATINGS, 8)  # Simulate an interruption before `predict`.
    monkeypatch.setattr(
        fine_tuning, "_save_checkpoint", lambda *_: pytest.fail("Training did not resume from the checkpoint.")
    )
    complexities = ComplexityModel(ENCODER, RATINGS, 8).predict(["cat", "heterogeneous"])
    assert complexities["cat"] < complexities["heterogeneous"]
    assert not list((tmp_path / "cache/unfinished").iterdir())


def test_complexity_model_retrains_after_corrupt_checkpoint(tmp_path):
    expected = ComplexityModel(ENCODER, RATINGS, 1).predict(["cat"])
    ComplexityModel(ENCODER, RATINGS, 1)
    (checkpoint,) = (tmp_path / "cache/unfinished").iterdir()
    with checkpoint.open("r+b") as file:
        file.seek(100_000)
        file.write(bytes(range(256)) * 200_000)
    assert ComplexityModel(ENCODER, RATINGS, 1).predict(["cat"]) == expected


@pytest.mark.parametrize(
    "content",
    [
        "Sun\t2\nnull\t7\n\nsun\t4\n",
        'id\tcorpus\tsentence\ttoken\tcomplexity\n1\tbible\t"The sun\tsun\t0.1\n2\tbiomed\tA null\tnull\t0.6\n',
        "1\tThe sun\t4\t7\tsun\t10\t10\t0\t0\t0\t0.0\n2\tA null\t2\t6\tnull\t10\t10\t5\t3\t1\t0.4\n",
        'My ratings\n\n"Word";"Complexity"\n"sun";1\n"null";6\n',
        "word;complexity\nsun;0,1\nnull;0,6\n",
    ],
    ids=["plain", "CompLex", "CWI", "spreadsheet", "decimal comma"],
)
def test_read_word_ratings_supports_table_formats(tmp_path, content):
    (tmp_path / "rated.tsv").write_text(content)
    assert complexity.normalize_ratings(complexity.read_word_ratings(tmp_path / "rated.tsv")) == {
        "null": 1,
        "sun": 0,
    }


def test_read_word_ratings_supports_collection_of_graded_terms():
    assert set(
        complexity.normalize_ratings(complexity.read_word_ratings(DEMO_DATA / "term-spotting/train")).values()
    ) >= {0, 1}


@pytest.mark.parametrize(
    ("sentence", "word", "expected"),
    [
        ("Part of the art", "art", ("Part of the ", "art", "")),
        ("Vast  seas", "vast", ("", "vast", " seas")),
        ("Un e\u0301xito", "éxito", ("Un ", "éxito", "")),
        ("Nothing here", "a(b", ("", "a(b", ".")),
    ],
)
def test_locate_word_splits_sentence(sentence, word, expected):
    assert locate_word(sentence, word) == WordContext(*expected)


def test_lsbert_handles_overlong_sentences_and_literal_masks():
    sentences = [
        "Not there.",
        "very " * 5000 + PURCHASE[0] * 500,
        "字" * 900 + " purchase " + "!" * 900,
        "[MASK] purchase",
    ]
    items = [(sentence, "purchase") for sentence in sentences] + [("x" * 9000, "x" * 9000), ("A [MASK].", "[MASK]")]
    candidate_lists = run_lsbert(*items, or_prompt=True, morphology=True, meaning=True, ranking="frequency")
    assert [len(words) for words in candidate_lists] == [50] * len(items)
    assert "buy" in candidate_lists[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "xx"}, 'does not support the language "xx"'),
        ({"model": [str(DEMO_DATA)]}, "Could not load the model"),
        ({"meaning": True, "meaning_model": str(DEMO_DATA)}, "Could not load the model"),
        ({"pos_filter": "drop", "tagger": "missing"}, "spacy download missing"),
        ({"batch_size": 0}, "of at least 1"),
        ({"pieces": "two"}, "an integer"),
        ({"pieces": 99}, "from 1 to 4"),
        ({"ranking_weight": "nan"}, "a number"),
        ({"ranking": "complexity"}, "exactly one of `train=` and `complexity_data=`"),
        ({"complexity_data": "rated.tsv"}, "does not use training data"),
        ({"ranking": None, "complexity_data": "missing.tsv"}, "missing.tsv"),
        ({"ranking": None, "complexity_data": LEXICAL_DATA / "dev/collection.yaml"}, "collection.yaml, line 1: "),
        ({"ranking": None, "complexity_data": LEXICAL_DATA / "dev"}, "substitutes as `train=`"),
    ],
)
def test_lsbert_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        run_lsbert(PURCHASE, **options)
