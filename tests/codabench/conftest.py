import shutil

import pytest

from simpletext_bench import load_collection
from tests.helpers import (
    DEMO_DATA,
    PROJECT_ROOT,
    VALUE_TARGETS,
    copy_project,
    edit_yaml,
    read_json,
    run_cli,
    write_json,
)

REFERENCE_MARKER = "zebrafinch"


def build_bundle(directory, *options):
    run_cli("bundle", "--task", "simplification", *options, "-o", directory)
    return directory / "simplification.zip"


def add_reference_marker(collection_directory, marker=REFERENCE_MARKER):
    """Append `marker` to every reference text, except to a term that is also a key of the sources."""

    def add_marker(row):
        if "substitutes" in row:
            return row | {"substitutes": [*row["substitutes"], marker]}
        if "paper_id" in row:
            return row | {"dataset": f"{row['dataset']} {marker}"} if row["dataset"] else row
        if "relevance" in row:
            return row | {"doc_id": f"{row['doc_id']}{marker}"}
        fields = [field for field in row if field.startswith(("simpl", "definition"))] or ["term"]
        return row | {field: f"{row[field]} {marker}" for field in fields}

    for path in filter(
        lambda path: path.exists(), [collection_directory / "references.json", collection_directory / "alignments.json"]
    ):
        rows = read_json(path)
        write_json(
            path,
            {key: add_marker(row) for key, row in rows.items()}
            if isinstance(rows, dict)
            else list(map(add_marker, rows)),
        )


def create_reference_canary(collection_directory, marker):
    """Return bytes that occur only in the references: `marker`, or the whole file if the references are no texts."""
    if load_collection(collection_directory).task.prediction_target in VALUE_TARGETS:
        return (collection_directory / "references.json").read_bytes()
    add_reference_marker(collection_directory, marker)
    return marker.encode()


@pytest.fixture(scope="session")
def marked_data(tmp_path_factory):
    data = shutil.copytree(DEMO_DATA, tmp_path_factory.mktemp("marked") / "data")
    add_reference_marker(data / "simplification/test")
    return data


@pytest.fixture(scope="session")
def bundle(marked_data, tmp_path_factory):
    """The path of a bundle built with the default settings."""
    return build_bundle(
        tmp_path_factory.mktemp("default"), "--settings", PROJECT_ROOT / "competition.yaml", "--data", marked_data
    )


@pytest.fixture(scope="session")
def live_bundle(marked_data, tmp_path_factory):
    """The path of a bundle whose test references are uploaded."""
    directory = tmp_path_factory.mktemp("live")
    project = copy_project(directory)
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(references="uploaded"))
    return build_bundle(directory, "--settings", project / "competition.yaml", "--data", marked_data)
