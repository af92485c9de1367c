"""Tasks that consist of a declaration alone."""

import json

import pytest

from simpletext_bench.baselines.registry import get_task_baselines
from simpletext_bench.baselines.runner import compute_floor, create_sample_system, generate_anchor_runs, run_baseline
from simpletext_bench.datasets.collection import CollectionMetadata, build_collection
from simpletext_bench.errors import InputError, InvalidRunError
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.validation import validate_run
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.declaration import check_task_declaration
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.tasks.row_task import RowTask
from simpletext_bench.tasks.text_task import TextTask
from tests.helpers import build_rows

TEXTS = ["Pain fell in both groups.", "Nociception was attenuated by the drug.", "Sleep got better after a week."]
TEXT_METRICS = ("sari", "bleu", "rouge_l")
SHAPES = {
    "label": ({"labels": ("Easy", "NA", "très dur")}, ["NA", "très dur", "très dur"]),
    "open label": ({}, ["secret", "hidden", "hidden"]),
    "boolean": ({"prediction_type": bool}, [False, True, True]),
    "grade": ({"prediction_type": int, "value_range": (1, 5)}, [2, 4, 4]),
    "number": ({"prediction_type": float, "value_range": (0, 1)}, [0.125, 0.75, 0.75]),
    "text": ({"base": TextTask, "default_metrics": TEXT_METRICS}, ["A secret text here.", "A hidden one.", "A third."]),
}


def declare_task(base=RowTask, **attributes):
    metadata = TaskMetadata(title="Declared", summary="Predict.")
    defaults = {
        "name": "declared",
        "metadata": metadata,
        "prediction_field": "answer",
        "default_metrics": ("accuracy",),
    }
    return type("DeclaredTask", (base,), {"__module__": __name__} | defaults | attributes)()


def build_run(values, first_id=1):
    return build_rows("id answer", *enumerate(values, first_id))


def create_collection(task, references, first_id=1):
    sources = build_rows("id text", *((index, f"{text} {index}") for index, text in enumerate(TEXTS, first_id)))
    tables = {"source": sources, "reference": build_run(references, first_id)}
    return build_collection(task, tables, CollectionMetadata(), CollectionConfig())


@pytest.fixture(params=SHAPES)
def shape(request):
    attributes, references = SHAPES[request.param]
    return create_collection(declare_task(**attributes), references), references


def test_references_get_perfect_score(shape):
    collection, references = shape
    check_task_declaration(collection.task)
    scores = Scorer(collection).score(build_run(references)).scores
    assert scores.get("accuracy") == 1 or scores["bleu"] == 100


def test_sample_script_reproduces_valid_sample_run(shape):
    collection, _ = shape
    sample, namespace = create_sample_system(collection), {"Row": dict}
    exec(sample.source_code, namespace)
    assert namespace["predict"](collection.sources) == [
        {"id": row["id"], "answer": row["answer"]} for row in sample.run
    ]
    assert validate_run(sample.run, collection).coverage == 1


def test_sample_does_not_depend_on_references(shape):
    collection, references = shape
    other_collection = create_collection(collection.task, references[:1] * 3)
    assert create_sample_system(collection)[1:] == create_sample_system(other_collection)[1:]


def test_floor_has_every_derived_baseline(shape):
    collection, _ = shape
    assert list(compute_floor(Scorer(collection)).trivial_scores) == list(get_task_baselines(collection.task))
    assert ("Source" in generate_anchor_runs(collection)) == isinstance(collection.task, TextTask)


def test_label_floor_is_best_label_without_training_data():
    collection = create_collection(declare_task(labels=("easy", "hard")), ["easy", "hard", "hard"])
    scores = compute_floor(Scorer(collection)).trivial_scores
    assert scores["all-hard"]["accuracy"] == pytest.approx(2 / 3)


def test_constant_baseline_learns_from_training_data():
    task = declare_task()
    target, train = create_collection(task, ["a", "a", "b"]), create_collection(task, ["a", "b", "b"], first_id=4)
    assert {row["answer"] for row in run_baseline("constant", target, train)} == {"b"}


def test_saved_table_is_parsed_tolerantly(tmp_path):
    task = declare_task(labels=("Easy", "NA", "1"), field_aliases={"answer": ("Level (mine)",)})
    collection = create_collection(task, ["Easy", "NA", "1"])
    (path := tmp_path / "run.csv").write_text(
        "\ufeffID;Level (mine)\r\n3.0;1.0\r\n1; EASY \r\n2;NA\r\n", encoding="utf-8"
    )
    assert Scorer(collection).score(path).scores["accuracy"] == 1


def test_unknown_label_is_rejected_with_location():
    collection = create_collection(declare_task(labels=("easy", "hard")), ["easy", "hard", "hard"])
    with pytest.raises(InvalidRunError, match=r'row 2: `answer` must be one of easy, hard, got "medium"'):
        validate_run(build_run(["easy", "medium"]), collection)


def test_missing_label_counts_as_wrong():
    collection = create_collection(declare_task(prediction_type=bool), [True, False, False])
    assert Scorer(collection).score(build_run(["yes", None])).scores["accuracy"] == pytest.approx(1 / 3)


def test_missing_number_is_rejected():
    collection = create_collection(declare_task(prediction_type=float), [1, 2, 3])
    with pytest.raises(InvalidRunError, match='got none for 1 item: "3"'):
        validate_run(build_run([1, 2]), collection)


def test_signature_ignores_notation_of_numbers():
    task = declare_task(prediction_type=float)
    assert Scorer(create_collection(task, [1, 2, 3])).signature == Scorer(create_collection(task, "123")).signature


def test_text_task_scores_equal_passage_simplification():
    references = [(1, "Pain fell."), (2, "The drug cut pain."), (1, "Both had  less pain."), (3, "Sleep improved.")]
    sources, run = list(enumerate(TEXTS, 1)), [(1, "Pain fell in both."), (2, " . ")]
    scores = []
    for task, (id_field, source_field, field) in [
        (declare_task(TextTask, default_metrics=TEXT_METRICS), ("id", "text", "answer")),
        (TASKS["passage-simplification"], ("snt_id", "source_snt", "simplified_snt")),
    ]:
        tables = {
            "source": build_rows(f"{id_field} {source_field}", *sources),
            "reference": build_rows(f"{id_field} {field}", *references),
        }
        collection = build_collection(task, tables, CollectionMetadata(), CollectionConfig())
        scores.append(Scorer(collection, TEXT_METRICS).score(build_rows(f"{id_field} {field}", *run)).scores)
    assert scores[0] == scores[1]


def test_subclass_inherits_schema_baselines_and_family():
    parent = TASKS["passage-simplification"]
    task = type("Subclass", (type(parent),), {"name": "rouge", "default_metrics": ("rouge_l", "sari")})()
    check_task_declaration(task)
    assert (task.schema_text, task.family, task.leaderboard_prefix) == (parent.schema_text, parent.family, "")
    assert get_task_baselines(task) == get_task_baselines(parent)


def test_schema_file_replaces_derived_schema(tmp_path):
    schema = json.loads(declare_task().schema_text)
    schema["$defs"]["run"]["properties"]["answer"]["enum"] = ["b", "c"]
    (path := tmp_path / "own.json").write_text(json.dumps(schema), encoding="utf-8")
    task = declare_task(schema_file=str(path))
    check_task_declaration(task)
    assert list(get_task_baselines(task)) == ["all-b", "all-c", "constant"]


@pytest.mark.parametrize("name", TASKS)
def test_builtin_task_passes_declaration_checks(name):
    assert check_task_declaration(TASKS[name]) is None


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"name": "My Task"}, "`name` must consist of"),
        ({"metadata": "Title"}, "`metadata` must be a TaskMetadata"),
        ({"metadata": TaskMetadata(title="T", summary="S", run_rules="One.")}, "`run_rules` of `metadata` must be"),
        ({"id_fields": "id"}, "`id_fields` must be a tuple of names"),
        ({"id_fields": ("id", "term")}, "`id_fields` must have one field"),
        ({"default_metrics": "accuracy"}, "`default_metrics` must be a tuple of names"),
        ({"default_metrics": ("sari",)}, "require a TextTask"),
        ({"base": TextTask, "default_metrics": ("fkgl",)}, "must have a metric that can rank"),
        ({"base": TextTask, "labels": ("a", "b")}, "a TextTask has no"),
        ({"primary_key": "acuracy"}, r"did you mean accuracy\?"),
        ({"prediction_field": None}, "`prediction_field` must be the name of a field"),
        ({"prediction_field": "Text"}, 'got "text" twice'),
        ({"prediction_type": "float"}, "must be str, bool, int or float"),
        ({"label": ("a", "b")}, r"Did you mean `labels`\?"),
        ({"labels": (0, 1)}, "`labels` must be a tuple of strings"),
        ({"labels": ("a", "A")}, "must differ in more than letter case"),
        ({"value_range": (0, 1)}, "`value_range` requires"),
        ({"prediction_type": int, "value_range": (5, 1)}, "`value_range` must be"),
        ({"field_aliases": {"answer": "gold"}}, "must be tuples of names"),
        ({"field_descriptions": {"anser": "The answer"}}, "unknown field"),
        ({"schema_file": "missing.json"}, "is not a readable JSON Schema"),
    ],
)
def test_invalid_declaration_is_rejected(attributes, message):
    with pytest.raises(InputError, match=f"DeclaredTask: .*{message}"):
        check_task_declaration(declare_task(**attributes))
