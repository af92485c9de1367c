import pytest

from simpletext_bench import InputError, baseline, load_collection, validate
from tests.helpers import DEMO_DATA, read_json, run_cli


def create_collection(task, *rows, references=None):
    fields = ("source_snt", "term")
    sources = [{"snt_id": index, **dict(zip(fields, row, strict=False))} for index, row in enumerate(rows)]
    return load_collection(task=task, sources=sources, references=references)


def run_glossary(target, train=None, **options):
    run = baseline("glossary", target, train, **options)
    validate(run, target)
    return [(row["term"], row["definition"]) for row in run]


def build_entries(**definitions):
    return [{"term": term, "definition": text} for term, text in definitions.items()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.csv", 'term,definition\noedema,"swelling, from fluid"\n'),
        ("terms.tsv", "oedema\tswelling, from fluid\n"),
        ("terms.json", '{"oedema": "swelling, from fluid"}'),
    ],
)
def test_glossary_reads_csv_tsv_and_json(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    target = create_collection("definitions", ("Oedema fell.", "Oedema"))
    assert run_glossary(target, glossary=tmp_path / name) == [("Oedema", "swelling, from fluid")]


def test_glossary_takes_precedence_over_training_data():
    train = create_collection(
        "definitions", ("Old oedema, old rash.",), references=build_entries(oedema="puff", rash="red skin")
    )
    target = create_collection("definitions", ("A rash came with the oedema.",))
    assert run_glossary(target, train, glossary=build_entries(oedema="swelling")) == [
        ("oedema", "swelling"),
        ("rash", "red skin"),
    ]


@pytest.mark.parametrize(
    ("entry", "term"),
    [
        ("Oedema", "oedema"),
        ("TIA", "tia"),
        ("beta blocker", "Beta-blockers"),
        ("non-invasive", "noninvasive"),
        ("IL-6", "IL6"),
        ("biopsies", "biopsy"),
        ("abscess", "abscesses"),
        ("metastasis", "metastases"),
        ("thrombi", "thrombus"),
        ("bacterium", "bacteria"),
        ("vertebra", "vertebrae"),
        ("RCT", "RCTs"),
        ("NSAIDs", "NSAID"),
    ],
)
def test_lookup_ignores_case_number_and_hyphens(entry, term):
    target = create_collection("definitions", ("It was seen.", term))
    assert run_glossary(target, glossary=build_entries(**{entry: "meaning"})) == [(term, "meaning")]


@pytest.mark.parametrize(
    ("entry", "term"),
    [
        ("hyperglycemia", "hyperkalemia"),
        ("hypertension", "hypotension"),
        ("hypertension", "pulmonary hypertension"),
        ("tinea", "TIA"),
        ("ileum", "ileus"),
        ("aid", "AIDS"),
        ("AIDS", "aid"),
        ("ARD", "ARDS"),
        ("shingles", "shingle"),
        ("CD4", "CD4-"),
        ("stage 12", "stage 1-2"),
    ],
)
def test_lookup_does_not_match_similar_term(entry, term):
    target = create_collection("definitions", ("It was seen.", term))
    assert run_glossary(target, glossary=build_entries(**{entry: "meaning"})) == [(term, term)]


def test_glossary_approximate_match_prefixes_definition_with_matched_term():
    target = create_collection("definitions", ("A.", "ankle oedema"), ("B.", "edema"), ("C.", "tinnitus"))
    run = run_glossary(target, glossary=build_entries(oedema="swelling"), approximate=True)
    assert [text for _, text in run] == ["oedema: swelling", "oedema: swelling", "tinnitus"]


def test_glossary_matches_plural_and_hyphenated_terms_but_abbreviations_only_in_same_case():
    target = create_collection("definitions", ("All took beta-blockers.",), ("All had ALL.",))
    glossary = build_entries(**{"ALL": "a blood cancer", "beta blocker": "a heart drug"})
    assert run_glossary(target, glossary=glossary) == [("beta-blockers", "a heart drug"), ("all", "a blood cancer")]


def test_ordinary_word_does_not_match_abbreviation():
    target = create_collection("abbreviations", ("No mouse had no change.",), ("The NO level fell.",))
    assert run_glossary(target, glossary=build_entries(NO="nitric oxide")) == [
        ("change", "change"),
        ("no", "nitric oxide"),
    ]


def test_glossary_selects_long_form_of_ambiguous_abbreviation_by_sentence_context():
    senses = ["random forest", "radio frequency"]
    references = [{"snt_id": row, "term": "RF", "definition": text} for row, text in enumerate(senses)]
    train = create_collection(
        "abbreviations", ("RF has trees.", "RF"), ("RF needs antennas.", "RF"), references=references
    )
    target = create_collection("abbreviations", ("Antennas for RF.", "RF"), ("Trees of an RF.", "RF"))
    assert [text for _, text in run_glossary(target, train)] == senses[::-1]


def test_glossary_ranks_thesaurus_substitutes_before_those_of_training_data(tmp_path):
    (tmp_path / "thesaurus.tsv").write_text("vast\tgreat\tbig\n")
    training_row = {
        "sentence": "A vast sea.",
        "complex_word": "vast",
        "substitutes": ["wide", "huge", "huge", "vast", "big"],
    }
    train = load_collection(task="lexical-simplification", sources=[training_row], references=[training_row])
    sources = [{"sentence": "A vast, arid land.", "complex_word": word} for word in ("vast", "arid")]
    target = load_collection(task="lexical-simplification", sources=sources)
    run = baseline("glossary", target, train, glossary=tmp_path / "thesaurus.tsv")
    assert [row["substitutes"] for row in run] == [["great", "big", "huge", "wide"], ["arid"]]


@pytest.mark.parametrize(
    ("content", "message"), [(None, "terms.json"), ("", "terms.json"), ('[{"term": "oedema"}]', "definition")]
)
def test_invalid_glossary_file_is_rejected(tmp_path, content, message):
    if content is not None:
        (tmp_path / "terms.json").write_text(content)
    with pytest.raises(InputError, match=message):
        baseline("glossary", DEMO_DATA / "definitions/dev", glossary=tmp_path / "terms.json")


def test_glossary_requires_file_or_training_data():
    with pytest.raises(InputError, match="requires `glossary=`, `train=` or both"):
        baseline("glossary", DEMO_DATA / "definitions/dev")


@pytest.mark.parametrize(
    "target", ["definitions/dev", "abbreviations/dev", "lexical-simplification/dev", "lexical-simplification/dev-es"]
)
def test_glossary_run_on_demo_data_is_valid(tmp_path, target):
    data, train, run = DEMO_DATA / target, DEMO_DATA / target.replace("dev", "train"), tmp_path / "run.json"
    run_cli("baseline", "glossary", "--data", data, "--train", train, "-o", run)
    assert validate(read_json(run), data).coverage == 1
