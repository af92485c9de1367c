"""Plugins, and a helper that adds them to an organiser's directory."""

from simpletext_bench.filesystem import write_files
from tests.helpers import edit_yaml

METRIC_TEMPLATE = '''from simpletext_bench.plugin import declare_data_file, item_metric
{header}

@item_metric(name="gap", rankable=True, lower_is_better=True)
def compute_gap(prediction, references):
    """Difference in length from the first reference."""
    {body}
    return abs(len(prediction) - len(references[0]))
'''


def build_metric_source(body="pass", header=""):
    return METRIC_TEMPLATE.format(body=body, header=header)


def add_plugin(directory, files, **settings):
    """Write `files` under plugins/, list the first as a plugin, and rank the subtask `sentences` by the metric gap."""
    contents = {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    write_files(directory / "plugins", contents)
    subtask = {"task": "simplification", "level": "sentence", "metrics": ["sari", "gap"], "primary": "gap"}
    defaults = {"plugins": [f"plugins/{next(iter(files)).partition('/')[0]}"], "subtasks": {"sentences": subtask}}
    edit_yaml(directory / "competition.yaml", lambda values: values.update(defaults | settings))
