"""Each baseline either runs on the base install, or names the extra that it requires."""

import subprocess
import sys

from tests.helpers import DEMO_DATA

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys("sklearn scipy threadpoolctl networkx yake torch transformers spacy keybert".split()))
import simpletext_bench

def get_error(name, task, has_training_data=False, **options):
    directory = f"{sys.argv[1]}/{task}"
    train = f"{directory}/train" if has_training_data else None
    try:
        simpletext_bench.baseline(name, f"{directory}/dev", train, **options)
    except simpletext_bench.InputError as error:
        return str(error)

assert get_error("glossary", "definitions", True) is None
assert get_error("glossary", "lexical-simplification", True) is None
assert get_error("schwartz-hearst", "abbreviations", True) is None
assert 'pip install ".[classic]"' in get_error("plan-and-edit", "simplification", True)
for name in ("rare-idf", "yake", "textrank"):
    assert 'pip install ".[classic]"' in get_error(name, "term-spotting")
for name in ("llm", "nlpalma"):
    assert 'pip install ".[baselines]"' in get_error(name, "simplification")
    assert "must be the URL of the API" in get_error(name, "simplification", endpoint="not a URL")
assert 'pip install ".[baselines]"' in get_error("nlpalma", "term-spotting", True, endpoint="not a URL")
assert 'pip install ".[baselines]"' in get_error("keybert", "term-spotting")
assert 'pip install ".[baselines]"' in get_error("lsbert", "lexical-simplification")
"""


def test_baseline_runs_on_base_install_or_names_missing_extra():
    process = subprocess.run([sys.executable, "-c", SCRIPT, DEMO_DATA], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
