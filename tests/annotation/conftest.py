import shutil

import pytest

from tests.helpers import DEMO_DATA, PROJECT_ROOT, read_json, write_json


@pytest.fixture
def passages(tmp_path):
    return shutil.copytree(DEMO_DATA / "passage-simplification/dev", tmp_path / "dev")


@pytest.fixture
def runs(passages, tmp_path):
    """A directory of five runs, where run n keeps n fifths of each source. Their ids occur in no other text."""
    sources = read_json(passages / "sources.json")
    for fifths in range(1, 6):
        name, rows = f"zebra{fifths}_task_finch", []
        for source in sources:
            words = source["source_snt"].split()
            text = " ".join(words[: len(words) * fifths // 5]) + " ≥ é"
            rows.append({"snt_id": source["snt_id"], "simplified_snt": text, "run_id": name})
        write_json(tmp_path / "runs" / f"{name}.json", rows)
    return tmp_path / "runs"


@pytest.fixture
def released_collections(tmp_path):
    """Collections that release 0.1.0 imported and merged a sheet into. They are model-written and model-labelled."""
    return shutil.copytree(PROJECT_ROOT / "tests/released/judged-format-1", tmp_path / "old")


@pytest.fixture
def terms(released_collections):
    return released_collections / "terms"
