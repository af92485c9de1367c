"""`rouge`, `chrf` and `source_bleu` as whole processes, against rouge-score and the `sacrebleu` command."""

from pathlib import Path

from benchmarks.simplification import read_cochrane_split, write_line_files
from benchmarks.timing import (
    PYTHON,
    SACREBLEU,
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    compute_time_ratio,
    time_commands,
)

# It splits sentences with a regex, which is faster than Punkt and needs no download.
_ROUGE_SCORE_SCRIPT = r"""
import re, sys
from rouge_score.rouge_scorer import RougeScorer
keys = ["rouge1", "rouge2", "rougeLsum"]
scorer = RougeScorer(keys, use_stemmer=sys.argv[3] == "true")
columns = [[re.sub(r"(?<=[.?!]) ", "\n", line) for line in open(path, encoding="utf-8")] for path in sys.argv[1:3]]
scores = [scorer.score(reference, prediction) for reference, prediction in zip(*columns)]
print({key: sum(score[key].fmeasure for score in scores) / len(scores) for key in keys})
"""


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    targets = []
    for split in ("cochrane_{}_test.csv", "cochraneauto_{}_train.csv"):
        documents = read_cochrane_split(data_directory, split)
        paths = write_line_files(documents, work_directory / str(len(documents)))
        for name, (arguments, tool, tool_command, max_ratio) in _build_comparisons(*paths).items():
            title = f"{len(documents)} documents: {name}"
            commands = {"lines": [SIMPLETEXT, "lines", *arguments], tool: tool_command}
            timings = time_commands(title, commands, max(1, rounds // 3), warm_up=["lines"])
            targets += [PerformanceTarget(f"{title} / {tool}", compute_time_ratio(timings, "lines", tool), max_ratio)]
    return targets


def _build_comparisons(
    prediction: Path, sources: Path, references: list[Path]
) -> dict[str, tuple[Command, str, Command, float]]:
    """Return (the arguments of `lines`, the other tool, its command, the highest allowed time ratio) by name."""
    lines: Command = [prediction, "--sources", sources, "--references", *references, "--metrics"]
    rouge_score: Command = [PYTHON, "-c", _ROUGE_SCORE_SCRIPT, *references, prediction]
    chrf: Command = [SACREBLEU, *references, "-i", prediction, "-m", "chrf"]
    return {
        "rouge": ([*lines, "rouge"], "rouge-score", [*rouge_score, "false"], 0.1),
        "rouge, stemmed": (
            [*lines, "rouge", "--option", "rouge.stem=true"],
            "rouge-score",
            [*rouge_score, "true"],
            0.1,
        ),
        "chrf": ([*lines, "chrf"], "sacrebleu", chrf, 1),
        "chrf++": ([*lines, "chrf", "--option", "chrf.word_order=2"], "sacrebleu", [*chrf, "--chrf-word-order=2"], 1),
        "source_bleu": ([*lines, "source_bleu"], "sacrebleu", [SACREBLEU, sources, "-i", prediction], 1),
    }
