"""A bundle with the metric `readability` ships its word lists and their notices."""

import pytest

from simpletext_bench import Scorer
from tests.helpers import DEMO_DATA, copy_project, edit_yaml, read_json, read_zip_recursively, run_cli, write_json


def test_bundle_scores_readability_as_local_scorer(stock_python, tmp_path):
    project = copy_project(tmp_path)
    settings, run, bundle = project / "competition.yaml", project / "run.json", project / "dist/own.zip"
    data = DEMO_DATA / "simplification/dev"
    subtask = {"task": "simplification", "data": "simplification", "metrics": ["sari", "readability"]}
    phases = [{"name": "Development", "split": "dev", "references": "public", "start": "2027-01-01"}]
    edit_yaml(settings, lambda values: values.update(subtasks={"own": subtask}, phases=phases))
    # "naïve" is hyphenated by pyphen, and the other English words are looked up in textstat-rs.
    rows = [row | {"prediction": f"{row['complex']} A naïve word."} for row in read_json(data / "sources.json")]
    write_json(run, rows)

    run_cli("bundle", "--settings", settings, "--data", project / "reference_data", "-o", project / "dist")
    run_cli("rehearse", bundle, run, "--python", stock_python, "-o", project / "rehearsal")

    server_scores = read_json(project / "rehearsal/scores.json")
    local_scores = Scorer(data, subtask["metrics"]).score(run).scores
    assert server_scores.keys() >= {"textstat_fkgl", "dale_chall", "gunning_fog", "lix"}
    assert server_scores == pytest.approx({key: local_scores[key] for key in server_scores})
    files = read_zip_recursively(bundle.read_bytes())

    def read_files(suffix):
        return b"".join(content for name, content in files.items() if name.endswith(suffix))

    assert b"Carnegie Mellon University" in read_files("/cmudict-LICENSE.txt")
    assert b"/cmudict-LICENSE.txt" in read_files("/LICENCES.md")
    assert b"Copyright (c) 2016 Shivam Bansal" in read_files("/licences/textstat.txt")
    assert b".whl[readability]" in read_files("/README.md")
