"""BERTScore against bert_score's command, if it is installed, and in a rehearsal at the track's size."""

import json
import os
import re
import shutil
from pathlib import Path
from unittest.mock import patch

from benchmarks.bundles import build_bundle, import_collection
from benchmarks.simplification import read_documents
from benchmarks.timing import SIMPLETEXT, Command, PerformanceTarget, compute_time_ratio, run_command, time_commands
from simpletext_bench import Scorer, load_collection
from simpletext_bench.metrics.bertscore import ENCODERS
from simpletext_bench.metrics.neural.loading import read_export_files

_MODEL = ENCODERS["roberta-base"].model
_ABSTRACT_COUNT = 217


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    references, predictions = (
        sorted(data_directory.glob("asset/asset.test.simp.*")),
        data_directory / "turkcorpus/outputs/ACCESS",
    )
    file_arguments: Command = [
        "--sources",
        data_directory / "asset/asset.test.orig",
        *(f"--references={path}" for path in references),
    ]
    metric_arguments = ["--device", "cpu", "--metrics", "bertscore", "--option", f"bertscore.model={_MODEL.name}"]
    command: Command = [
        "env",
        f"SIMPLETEXT_CACHE={work_directory}",
        SIMPLETEXT,
        "lines",
        predictions,
        *file_arguments,
        *metric_arguments,
    ]
    clear_reference_cache: Command = [
        "sh",
        "-c",
        'rm -rf "$0" && exec "$@"',
        work_directory / _MODEL.export_path / "references",
    ]
    commands = {
        "a further system": command,
        "no references cached": [*clear_reference_cache, *command],
        **_build_bert_score_command(predictions, references),
    }
    with patch.dict(os.environ, SIMPLETEXT_CACHE=str(work_directory)):
        read_export_files(_MODEL)  # so that the commands use onnxruntime
    timings = time_commands(
        "ASSET: 359 sentences, 10 references", commands, max(1, rounds // 9), warm_up=["a further system"]
    )
    if "bert_score" not in timings:
        return []
    return [
        PerformanceTarget(f"{name} / bert_score", compute_time_ratio(timings, name, "bert_score"), 1 / speedup)
        for name, speedup in {"no references cached": 2.5, "a further system": 15}.items()
    ]


def benchmark_full_size(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    """Rehearse a phase with the default model, and predictions as long as their sources."""
    cochrane = data_directory / "cochrane-auto"
    documents = read_documents(cochrane / "cochrane_sents_test.csv", cochrane / "cochrane_docs_test.csv")
    sources, references, predictions = [], [], []
    for pair_id, (sentences, summary) in list(documents.items())[:_ABSTRACT_COUNT]:
        sources.append({"pair_id": pair_id, "complex": " ".join(sentences)})
        references.append({"pair_id": pair_id, "simple_auto": summary})
        predictions.append({"pair_id": pair_id, "prediction": " ".join(["In short:", *sentences])})
    collection = import_collection("simplification", sources, references, work_directory)
    with (collection / "collection.yaml").open("a", encoding="utf-8") as settings:
        settings.write("metrics: [default, bertscore]\n")
    (work_directory / "run.json").write_text(json.dumps(predictions))
    stdout = run_command([SIMPLETEXT, "rehearse", build_bundle(collection), work_directory / "run.json"])
    seconds = max(map(float, re.findall(r"scoring: exit status 0, ([\d.]+) s", stdout)))
    estimate = sum(metric.estimate_runtime_seconds() for metric in Scorer(load_collection(collection)).metrics)
    print(f"\n{_ABSTRACT_COUNT} abstracts with bertscore: {seconds:.0f} s in a rehearsal, {estimate:.0f} s estimated")
    return [PerformanceTarget(f"bertscore: seconds to score {_ABSTRACT_COUNT} abstracts in a rehearsal", seconds, 600)]


def _build_bert_score_command(predictions: Path, references: list[Path]) -> dict[str, Command]:
    """Return the bert-score command by name, if it is on PATH. It needs transformers 4, in a separate environment."""
    if not (program := shutil.which("bert-score")):
        return {}
    from huggingface_hub import snapshot_download

    patterns = ["*.json", "*.txt", "model.safetensors"]
    directory = snapshot_download(_MODEL.name, revision=_MODEL.revision, allow_patterns=patterns)
    # Despite its name, the last flag turns the fast tokeniser off, which gives the published values.
    options = ["--model", directory, "--num_layers", str(_MODEL.layer_count), "--use_fast_tokenizer"]
    return {"bert_score": [program, "--cand", predictions, "--ref", *references, *options]}
