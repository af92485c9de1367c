"""Plugin sources and helpers that the plugin tests share."""

import textwrap

import simpletext_bench as stb

TASK = "passage-simplification"
LENGTH_GAP = '''
@item_metric(name="length_gap", rankable=True, lower_is_better=True)
def compute_length_gap(source: str, prediction: str, references: list[str]) -> float:
    """Difference in words between the prediction and the closest reference."""
    return min(abs(len(prediction.split()) - len(text.split())) for text in references)
'''
HARDNESS_TASK = """
@register_task
class HardnessTask(RowTask):
    name = "hardness"
    metadata = TaskMetadata(title="Hard sentences", summary="Predict whether a sentence is hard.")
    prediction_field = "level"
    default_metrics = ("initial",)

@item_metric(name="initial", rankable=True)
def match_initial(prediction, reference):
    return prediction[0] == reference[0]
"""
HARDNESS_SOURCES = [{"id": f"s{index}", "text": f"Sentence {index}."} for index in range(4)]


def build_hardness_rows(*levels):
    return [{"id": f"s{index}", "level": level, "run_id": "run"} for index, level in enumerate(levels)]


def write_plugin(path, source):
    """Write `source` to `path`, so that its second line is line 2 of the file, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("from simpletext_bench.plugin import *" + textwrap.dedent(source), encoding="utf-8")
    return path


def build_metric_source(expression, name="custom"):
    return f'\n@item_metric(name="{name}")\ndef compute(prediction, references):\n    return {expression}\n'


def score_texts(metrics, options=None):
    """Score two outputs, of 2 and 5 words, whose references have 3 words."""
    sources = ["Pain was attenuated.", "Mortality was attenuated in the cohort."]
    outputs, references = ["Pain fell.", "Mortality fell in the cohort."], ["The pain fell.", "Fewer people died."]
    return stb.score_lines(outputs, sources, [references], metrics=metrics, options=options)
