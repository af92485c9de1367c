import pytest

from simpletext_bench import InputError
from tests.codabench.bundle.conftest import organiser  # noqa: F401 - a fixture
from tests.helpers import read_json, run_cli, write_json
from tests.tasks.result_extraction.helpers import REFERENCES, TASK


@pytest.mark.parametrize("public_split", ["train", "dev"])
@pytest.mark.parametrize("suffix", ["", " This version corrects a typing error."], ids=["same text", "revised text"])
def test_leak_check_rejects_public_copy_of_test_papers_under_other_ids(organiser, public_split, suffix):  # noqa: F811
    organiser.update_settings(subtasks={TASK: None})
    organiser.plan()
    assert organiser.notices == []
    for name in ("sources.json", "references.json"):
        copies = [
            row | {"paper_id": f"{row['paper_id']}v2"} | ({"text": row["text"] + suffix} if "text" in row else {})
            for row in read_json(organiser.data / TASK / "test" / name)
        ]
        path = organiser.data / TASK / public_split / name
        write_json(path, read_json(path) + copies)
    with pytest.raises(InputError, match="would publish all of them"):
        organiser.plan()


@pytest.mark.parametrize("field", ["task", "dataset", "metric", "score", "model", "proposed"])
def test_import_rejects_result_element_as_source_field(field, tmp_path):
    rows = write_json(tmp_path / "rows.json", [REFERENCES[0] | {"text": "A paper.", "model": "M", "proposed": True}])
    options = ["--sources", rows, "--references", rows, "--keep", f"sources.{field}", "-o", tmp_path / "test"]
    assert field in run_cli("import", "files", "--task", TASK, *options, exit_code=2).stderr
    assert not (tmp_path / "test").exists()
