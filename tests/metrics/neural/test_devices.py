import pytest

from simpletext_bench import InputError, Scorer, TextScorer, load_collection
from simpletext_bench.metrics.items import ItemBatch
from simpletext_bench.metrics.neural import devices, loading
from simpletext_bench.metrics.neural.config import BUNDLE_INFERENCE, SERVER_PRECISION, InferenceConfig
from simpletext_bench.metrics.semantic import MODEL, Semantic
from simpletext_bench.text.languages import Language
from tests.helpers import run_cli


@pytest.fixture
def mock_gpu(monkeypatch):
    monkeypatch.setattr(devices, "find_gpu_type", lambda: "cuda")
    monkeypatch.setattr(devices, "find_spec", lambda module: True)


@pytest.mark.parametrize("device", ["gpu", "", 0, "cuda:-1", "cuda:01", "cpu:0"])
def test_unknown_device_is_rejected(device):
    with pytest.raises(InputError, match="must be auto, cpu, cuda, cuda:N or mps"):
        InferenceConfig(device)


def test_unavailable_device_is_an_error_and_not_replaced_by_cpu(mock_gpu):
    with pytest.raises(InputError, match=r"mps is not available.*Use cpu or cuda"):
        devices.resolve_device("mps")


@pytest.mark.parametrize(
    ("config", "is_bundle", "expected"),
    [
        (InferenceConfig(), False, ("cuda", "float16")),
        (InferenceConfig("CUDA"), False, ("cuda", "float16")),
        (InferenceConfig("cpu"), False, ("cpu", "float32")),
        (SERVER_PRECISION, False, ("cuda", "float32")),
        (BUNDLE_INFERENCE, False, ("cpu", "float32")),
        (InferenceConfig(), True, ("cpu", "float32")),
    ],
)
def test_signature_names_any_precision_other_than_float32(mock_gpu, tmp_path, config, is_bundle, expected):
    bundle_directory = tmp_path if is_bundle else None
    assert devices.select_device_and_precision(config, bundle_directory) == expected
    signature = Semantic(ItemBatch([], Language("en"), bundle_directory, config), {}).get_signature()
    assert signature.get("precision") == {"float16": "float16", "float32": None}[expected[1]]


@pytest.mark.parametrize(
    ("device", "has_export", "has_onnxruntime", "expected"),
    [
        ("cpu", True, True, "onnx"),
        ("cpu", False, True, "torch"),
        ("cpu", True, False, "torch"),
        ("cuda", True, True, "torch"),
    ],
)
def test_onnxruntime_runs_only_existing_export_on_cpu(
    mock_gpu, monkeypatch, device, has_export, has_onnxruntime, expected
):
    monkeypatch.setattr(loading, "find_spec", lambda module: module != "onnxruntime" or has_onnxruntime or None)
    monkeypatch.setattr(loading, "_has_cached_export", lambda model: has_export)
    monkeypatch.setattr(loading, "_ensure_export", lambda model: None)
    monkeypatch.setattr(loading, "_load_onnx_network", lambda *_: "onnx")
    monkeypatch.setattr(loading, "_load_torch_network", lambda *_: "torch")
    assert loading.load_network(MODEL, InferenceConfig(device)) == expected


@pytest.mark.parametrize(("device", "is_float16"), [(None, True), ("cuda", True), ("cpu", False)])
def test_scorer_device_argument_sets_precision_in_signature(exported_models, mock_gpu, device, is_float16):
    scorer = Scorer(load_collection(task="definitions"), device=device)
    text_scorer = TextScorer(["Cats sleep."], [["Cats."]], "bertscore", device=device)
    assert ["|precision:float16|" in each.signature for each in (scorer, text_scorer)] == [is_float16] * 2


def test_score_and_lines_commands_pass_device_option_to_metrics(exported_models, mock_gpu, tmp_path):
    run, lines = tmp_path / "run.json", tmp_path / "lines.txt"
    lines.write_text("Cats sleep.\n")
    run_cli("baseline", "echo", "--task", "definitions", "-o", run)
    for command in (
        ["score", run, "--task", "definitions"],
        [
            "lines",
            lines,
            "--sources",
            lines,
            "--references",
            lines,
            "--metrics",
            "semantic",
            "--report",
            tmp_path / "r.html",
        ],
    ):
        assert "all-mpnet-base-v2@" in run_cli(*command, "--device", "cpu").stdout
        assert "mps is not available" in run_cli(*command, "--device", "mps", exit_code=2).stderr
