"""All default simplification metrics, against sacrebleu's BLEU alone, and against EASSE if it is installed."""

import csv
import json
import re
import shutil
import string
from pathlib import Path

from benchmarks.bundles import build_scoring_commands, import_collection
from benchmarks.timing import SACREBLEU, SIMPLETEXT, Command, PerformanceTarget, compute_time_ratio, time_commands

type Documents = dict[str, tuple[list[str], str]]  # by id: the source's sentences, and the reference


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    test, train = (
        read_cochrane_split(data_directory, "cochrane_{}_test.csv"),
        read_cochrane_split(data_directory, "cochraneauto_{}_train.csv"),
    )
    commands = _build_commands(test, work_directory / "test")
    real = time_commands(
        "502 documents",
        commands | _build_easse_command(*_get_line_file_paths(work_directory / "test")),
        rounds,
        warm_up=list(commands),
    )
    tenfold_commands = _build_commands(_replicate_tenfold(test), work_directory / "tenfold")
    tenfold = time_commands(
        "5,020 distinct documents", tenfold_commands, max(1, rounds // 3), warm_up=["validate, sentences"]
    )
    held_out = time_commands(
        "849 training documents", _build_line_commands(*write_line_files(train, work_directory / "train")), rounds
    )
    asset = (
        data_directory / "turkcorpus/outputs/ACCESS",
        data_directory / "asset/asset.test.orig",
        sorted(data_directory.glob("asset/asset.test.simp.*")),
    )
    time_commands(
        "ASSET: 359 sentences, 10 references", _build_line_commands(*asset) | _build_easse_command(*asset), rounds
    )
    score_commands = ["score, documents", "score, sentences"]
    return [
        PerformanceTarget("502 documents: lines / sacrebleu", compute_time_ratio(real, "lines", "sacrebleu"), 0.55),
        PerformanceTarget("849 documents: lines / sacrebleu", compute_time_ratio(held_out, "lines", "sacrebleu"), 0.55),
        *(
            PerformanceTarget(f"{name} / lines", compute_time_ratio(real, name, "lines"), 1.2)
            for name in score_commands
        ),
        *(
            PerformanceTarget(f"{name}: tenfold / real", tenfold[name].wall_seconds / real[name].wall_seconds, 11)
            for name in ["lines", *score_commands]
        ),
        PerformanceTarget(
            "tenfold: peak MB", max(tenfold[name].peak_megabytes for name in ["lines", *score_commands]), 1000
        ),
    ]


def read_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def read_cochrane_split(data_directory: Path, name: str) -> Documents:
    """Read a Cochrane-auto split. `name` is its file name, with {} in place of "sents" or "docs"."""
    return read_documents(*(data_directory / "cochrane-auto" / name.format(kind) for kind in ("sents", "docs")))


def read_documents(sentences: Path, summaries: Path) -> Documents:
    with summaries.open(encoding="utf-8", newline="") as file:
        documents: Documents = {row["pair_id"]: ([], " ".join(row["simple"].split())) for row in csv.DictReader(file)}
    with sentences.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            documents[row["pair_id"]][0].append(" ".join(row["complex"].split()))
    return documents


def _replicate_tenfold(documents: Documents) -> Documents:
    """Return ten copies of `documents`. Each adds a different suffix to long words, so the vocabulary grows too."""

    def respell(text: str, letter: str) -> str:
        return re.sub(r"[a-z]{7,}", lambda word: word[0] + letter, text)

    return {
        pair_id + letter: ([respell(sentence, letter) for sentence in sentences], respell(reference, letter))
        for letter in string.ascii_lowercase[:10]
        for pair_id, (sentences, reference) in documents.items()
    }


def simplify_sentence(sentence: str) -> str:
    """Edit `sentence` lightly. A changed sentence with high overlap is the slowest to score."""
    return re.sub(r" \([^()]*\)", "", sentence).replace(" the ", " a ").replace("participants", "people")


def _get_line_file_paths(directory: Path) -> tuple[Path, Path, list[Path]]:
    return directory / "output.txt", directory / "sources.txt", [directory / "references.txt"]


def write_line_files(documents: Documents, directory: Path) -> tuple[Path, Path, list[Path]]:
    directory.mkdir()
    texts = [
        (" ".join(map(simplify_sentence, sentences)), " ".join(sentences), reference)
        for sentences, reference in documents.values()
    ]
    prediction, sources, references = _get_line_file_paths(directory)
    for path, lines in zip([prediction, sources, *references], zip(*texts, strict=True), strict=True):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return prediction, sources, references


def _build_commands(documents: Documents, directory: Path) -> dict[str, Command]:
    """Write `documents` in every input format, and return the commands that score them."""
    commands = _build_line_commands(*write_line_files(documents, directory))
    levels: dict[str, list[dict[str, object]]] = {
        "documents": [
            {"pair_id": pair_id, "complex": " ".join(sentences)} for pair_id, (sentences, _) in documents.items()
        ],
        "sentences": [
            {"pair_id": pair_id, "sent_id": index, "complex": sentence}
            for pair_id, (sentences, _) in documents.items()
            for index, sentence in enumerate(sentences)
        ],
    }
    summaries = [{"pair_id": pair_id, "simple_original": text} for pair_id, (_, text) in documents.items()]
    for level, rows in levels.items():
        collection, run_file = (
            import_collection("simplification", rows, summaries, directory / level),
            directory / f"{level}.json",
        )
        run_file.write_text(json.dumps([row | {"prediction": simplify_sentence(str(row["complex"]))} for row in rows]))
        commands[f"score, {level}"] = [SIMPLETEXT, "score", run_file, "--data", collection]
    return commands | {
        f"{name}, sentences": command for name, command in build_scoring_commands(collection, run_file).items()
    }


def _build_line_commands(prediction: Path, sources: Path, references: list[Path]) -> dict[str, Command]:
    reference_arguments = [f"--references={path}" for path in references]
    return {
        "sacrebleu": [SACREBLEU, *references, "-i", prediction],
        "lines": [SIMPLETEXT, "lines", prediction, "--sources", sources, *reference_arguments],
    }


def _build_easse_command(prediction: Path, sources: Path, references: list[Path]) -> dict[str, Command]:
    if not (easse := shutil.which("easse")):
        return {}
    file_arguments: Command = [
        "--orig_sents_path",
        sources,
        "--refs_sents_paths",
        ",".join(map(str, references)),
        "-i",
        prediction,
    ]
    return {"EASSE": [easse, "evaluate", "-t", "custom", *file_arguments, "-m", "sari,bleu,fkgl", "-q"]}
