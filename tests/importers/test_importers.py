import functools
import hashlib
import http.server
import shutil
import threading
from collections import Counter
from dataclasses import replace

import pytest

from simpletext_bench import InputError, Scorer, load_collection, score
from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.importers.ab3p import parse_abstracts
from simpletext_bench.importers.base import ImportOptions, fetch_files
from simpletext_bench.importers.cochrane_auto import COCHRANE_AUTO
from simpletext_bench.importers.registry import IMPORTERS, import_public_dataset
from tests.helpers import DEMO_DATA, PROJECT_ROOT, edit_yaml, read_json, run_cli, write_json

DEV = DEMO_DATA / "simplification/dev"


def import_files(output, *options, sources=DEV / "sources.json", exit_code=0):
    return run_cli(
        "import", "files", "--task", "simplification", "--sources", sources, *options, "-o", output, exit_code=exit_code
    )


# These are not among the shared data sets. test_classification.py and test_test_sets.py have samples.
UNSHARED_NAMES = ("sycophancy", "pwkp", "hsplit")
SHARED_IMPORTERS = {name: importer for name, importer in IMPORTERS.items() if name not in UNSHARED_NAMES}
SHARED_DIRECTORY_NAMES = {"med-easi": "bless-med-easi", "cochrane-unaligned": "cochrane-auto"}


@pytest.mark.parametrize("importer", SHARED_IMPORTERS.values(), ids=SHARED_IMPORTERS)
def test_importer_checksums_match_manifest(shared, importer):
    directory_name = SHARED_DIRECTORY_NAMES.get(importer.name, importer.name)
    manifest_entry = read_json(shared / "data/manifest.json").get(directory_name)
    if manifest_entry is None:  # described in its own directory
        origin = read_json(shared / "data" / directory_name / "origin.json")
        manifest_entry = origin | {"github": origin["repository"], "files": dict(enumerate(origin["files"]))}
    assert (importer.repository, importer.commit) == (manifest_entry["github"], manifest_entry["commit"])
    assert (
        importer.sha256.items() <= {file["path"]: file["sha256"] for file in manifest_entry["files"].values()}.items()
    )


@pytest.mark.parametrize(
    ("split", "document_count", "sentence_count"), [("train", 849, 11510), ("dev", 119, 1697), ("test", 117, 1512)]
)
def test_cochrane_auto_splits_have_expected_sizes_and_fields(cochrane, split, document_count, sentence_count):
    directory = cochrane / "simplification" / split
    sources, references = read_json(directory / "sources.json"), read_json(directory / "references.json")
    assert (len(references), len(sources)) == (document_count, sentence_count)
    assert {key for row in sources for key in row} == {"pair_id", "para_id", "sent_id", "complex"}
    assert {"simple_original" in texts for texts in references.values()} == {split == "test"}
    aligned = [row | {"prediction": row["simple"]} for row in read_json(directory / "alignments.json")]
    assert score(aligned, directory).scores["sari"] == 100


def test_cochrane_auto_test_split_equals_reference_fixture(shared, cochrane):
    for name in ("sources.json", "references.json"):
        assert read_json(cochrane / "simplification/test" / name) == read_json(
            shared / "expected/simplification" / name
        )


def test_checksum_mismatch_is_rejected_without_output(shared, tmp_path):
    copy = shutil.copytree(shared / "data/cochrane-auto", tmp_path / "copy", copy_function=shutil.copyfile)
    (copy / "cochraneauto_sents_val.csv").write_text("pair_id\n")
    assert (
        "SHA-256 does not match"
        in run_cli("import", "cochrane-auto", "--from", copy, "-o", tmp_path / "out", exit_code=2).stderr
    )
    assert not (tmp_path / "out").exists()


def test_fetch_files_verifies_and_caches_downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    importer = replace(COCHRANE_AUTO, sha256={"data/a.json": hashlib.sha256(b"[1]").hexdigest()})
    served_path = write_json(tmp_path / "web" / importer.repository / importer.commit / "data/a.json", [2])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "web")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(InputError, match="Could not download"):
            fetch_files(importer, base_url=base_url)
        write_json(served_path, [1])
        assert fetch_files(importer, base_url=base_url) == {"a.json": b"[1]"}
        server.shutdown()
    assert fetch_files(importer, base_url=base_url) == {"a.json": b"[1]"}


def test_import_files_stores_only_declared_fields(tmp_path):
    sources = write_json(
        tmp_path / "s.json", [row | {"simple": "the reference"} for row in read_json(DEV / "sources.json")]
    )
    import_files(tmp_path / "out", "--references", DEV / "references.json", "--credit", "Us", sources=sources)
    assert read_json(tmp_path / "out/sources.json") == read_json(DEV / "sources.json")
    collection = load_collection(tmp_path / "out")
    assert (Scorer(collection).signature, collection.about.credit) == (Scorer(DEV).signature, "Us")


def test_import_files_replaces_collection_only_with_force(tmp_path):
    table_options = ["--references", DEV / "references.json", "--alignments", DEV / "alignments.json"]
    import_files(tmp_path, *table_options)
    import_files(tmp_path, *table_options)
    assert "--force" in import_files(tmp_path, "--title", "Another", exit_code=2).stderr
    assert load_collection(tmp_path).about.title != "Another"
    import_files(tmp_path, "--title", "Another", "--force")
    assert load_collection(tmp_path).about.title == "Another"
    assert load_collection(tmp_path).records.keys() == {"source", "reference", "alignment"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "needs a newer simpletext-bench"),
        ({"task": "simplificaton"}, "did you mean simplification"),
        ({"license": "MIT"}, "Did you mean licence"),
        ({"options": {"x": 1}}, 'unknown key "x"'),
    ],
)
def test_invalid_collection_yaml_is_rejected_with_hint(tmp_path, change, message):
    edit_yaml(shutil.copytree(DEV, tmp_path / "dev") / "collection.yaml", lambda settings: settings.update(change))
    with pytest.raises(InputError, match=message):
        load_collection(tmp_path / "dev")


TEST_ONLY_NAMES = ("turkcorpus", "med-easi", "cochrane-devaraj", "cochrane-unaligned")
MULTI_SPLIT_IMPORTERS = [
    importer
    for importer in SHARED_IMPORTERS.values()
    if importer is not COCHRANE_AUTO and importer.name not in TEST_ONLY_NAMES
]


@pytest.mark.parametrize("importer", MULTI_SPLIT_IMPORTERS, ids=lambda importer: importer.name)
def test_imported_splits_are_disjoint_and_can_be_bundled(shared, tmp_path, importer):
    split_options = ["--split", "divided"] if importer.default_split else []
    process = run_cli(
        "import", importer.name, "--from", shared / "data" / importer.name, *split_options, "-o", tmp_path
    )
    assert importer.licence in process.stdout
    assert "Notice" in process.stderr
    for task in importer.tasks:
        splits = [
            split for split in (tmp_path / task).iterdir() if "posthoc" not in split.name
        ]  # post-hoc splits repeat the others
        sources = [load_collection(split).source_texts for split in splits]
        if importer.name == "faithbench":  # chat models start many summaries identically, so the passages are compared
            sources = [load_collection(split).indexed_sources.originals for split in splits]
        # TSAR's own splits share a few sentences, with other complex words.
        texts = [set(texts_by_id if importer.name == "tsar2022" else texts_by_id.values()) for texts_by_id in sources]
        assert len(texts) >= (2 if "no training split" in process.stderr else 3)
        assert all(texts)
        assert len(set().union(*texts)) == sum(map(len, texts))
    competitions, notices = plan_competitions(
        read_settings(PROJECT_ROOT / "competition.yaml"), tmp_path, [], with_models=True
    )
    assert {competition.name for competition in competitions} == set(importer.tasks)
    assert not [notice for notice in notices if "have public references" in notice]


def import_collections(shared, name, **options):
    return import_public_dataset(IMPORTERS[name], shared / "data" / name, ImportOptions(**options))[0]


def test_complex_importer_keeps_every_biomedical_rating(shared):
    collections = import_collections(shared, "complex", task="term-spotting")
    tables = [collection.records["reference"] for collection in collections.values()]
    assert sum(map(len, tables)) == 3600 - 6  # six are duplicates
    assert "null" in {term for table in tables for term in table["term"]}
    grades = Counter(grade for table in tables for grade in table["difficulty"])
    assert all(1000 < grades[grade] < 1400 for grade in range(3))


def test_jebs_definitions_exclude_held_out_spotting_sentences(shared):
    texts = {
        name: set(collection.source_texts.values()) for name, collection in import_collections(shared, "jebs").items()
    }
    held_out = texts["term-spotting/dev"] | texts["term-spotting/test"]
    assert not held_out & set().union(*(texts[f"definitions/{split}"] for split in ("train", "dev", "test")))


def test_ab3p_prefers_sentences_without_the_long_form(shared):
    abstracts = list(parse_abstracts((shared / "data/ab3p/MED1250_labeled").read_bytes()))
    assert (len({abstract.pmid for abstract in abstracts}), sum(len(abstract.pairs) for abstract in abstracts)) == (
        1250,
        1221,
    )
    (collection,) = import_collections(shared, "ab3p", split="test").values()
    spelled_out = [
        item.references[0].lower() in item.source.lower() for item in collection.references.item_sets[0].items
    ]
    assert sum(spelled_out) < len(spelled_out) / 4


def test_tsar_imports_only_selected_language(shared):
    collections = import_collections(shared, "tsar2022", language="pt")
    assert {name: (len(collection.sources), collection.setup.language) for name, collection in collections.items()} == {
        "lexical-simplification/dev": (10, "pt"),
        "lexical-simplification/test": (374, "pt"),
    }


def test_import_files_preserves_empty_reference(tmp_path):
    (tmp_path / "both.csv").write_text("snt_id,source_snt,simplified_snt\n1,Long text.,\n")
    files = [
        "--task",
        "passage-simplification",
        "--sources",
        tmp_path / "both.csv",
        "--references",
        tmp_path / "both.csv",
    ]
    run_cli("import", "files", *files, "-o", tmp_path / "out")
    assert load_collection(tmp_path / "out").references.to_run_rows() == [{"snt_id": "1", "simplified_snt": ""}]


def test_importers_are_registered_under_their_names():
    assert [importer.name for importer in IMPORTERS.values()] == list(IMPORTERS)
