"""Systems that have one run for each random seed: which runs they are, and their mean and standard deviation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from statistics import fmean, stdev

from simpletext_bench.comparison.batch import RunStatistics
from simpletext_bench.comparison.results import ComparisonEntry, SeedPatterns
from simpletext_bench.comparison.run_aliases import list_run_names, normalize_run_name
from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.scoring.diagnostics import FlagCounts, RunDiagnostics
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, Scores


def assign_systems(runs: Sequence[RunStatistics], seeds: SeedPatterns) -> dict[str, str]:
    """Return the system of each run that a pattern in `seeds` matches, by run name.

    Raises:
        InputError: A pattern matches no run, a run has two systems, or a system has another run's name or two levels.
    """
    systems: dict[str, str] = {}
    aliases = [list_run_names(run) for run in runs] if seeds else []
    run_names = [run.verdict.run_id for run in runs]
    for system, patterns in seeds.items():
        levels = set()
        for pattern in map(normalize_run_name, [patterns] if isinstance(patterns, str) else map(str, patterns)):
            matches = [run for run, names in zip(runs, aliases, strict=True) if _matches_pattern(names, pattern)]
            if not matches:
                raise InputError(
                    f"`seeds=`: {format_value(pattern)} matches the id or file name of no scored run. The runs are "
                    f"{format_examples(run_names, 12, format_value)}."
                )
            for run in matches:
                levels.add(run.verdict.level)
                if (other := systems.setdefault(run.verdict.run_id, system)) != system:
                    raise InputError(
                        f"`seeds=`: the run {format_value(run.verdict.run_id)} must be of one system, but matches "
                        f"{format_value(other)} and {format_value(system)}."
                    )
        if len(levels) > 1:
            raise InputError(f"`seeds=`: the runs of {format_value(system)} must have one level, got {len(levels)}.")
    if name := next((name for name in run_names if name in seeds and name not in systems), None):
        raise InputError(f"`seeds=`: {format_value(name)} is also the name of a run. Rename the system.")
    return systems


def merge_seed_entries(system: str, seeds: Sequence[ComparisonEntry]) -> ComparisonEntry:
    """Return the entry of `system`, whose scores are the means of its `seeds`."""
    first, diagnostics = seeds[0], [seed.diagnostics for seed in seeds]
    warnings = [f"{seed.name}: {warning}" for seed in seeds for warning in seed.result.warnings]
    scores = compute_mean_scores([seed.result.scores for seed in seeds])
    published = compute_mean_scores([seed.result.published for seed in seeds])
    merged_diagnostics = RunDiagnostics(
        _add_flag_counts([entry.flags for entry in diagnostics if entry.flags]),
        {
            title: compute_mean_scores([entry.analyses.get(title, {}) for entry in diagnostics])
            for title in first.diagnostics.analyses
        },
        compute_mean_scores([entry.judges for entry in diagnostics]),
        min(entry.group_coverage for entry in diagnostics),
    )
    return replace(
        first,
        result=Result(first.result.task, system, first.result.signature, scores, published, warnings),
        validation_warnings=[f"{seed.name}: {warning}" for seed in seeds for warning in seed.validation_warnings],
        diagnostics=merged_diagnostics,
        answered=fmean(seed.answered for seed in seeds),
        seeds=seeds,
    )


def compute_mean_scores(seeds: Sequence[Scores]) -> Scores:
    """Return the mean of each score that all `seeds` have. A constant keeps its type, so that a count stays one."""
    return {
        key: values[0] if len(set(values)) == 1 else round(fmean(values), SCORE_DECIMALS)
        for key, values in _list_shared_values(seeds).items()
    }


def compute_standard_deviations(seeds: Sequence[Scores]) -> Scores:
    """Return the sample standard deviation of each score that all `seeds` have, or nothing for fewer than two."""
    values_by_key = _list_shared_values(seeds) if len(seeds) > 1 else {}
    return {key: round(stdev(values), SCORE_DECIMALS) for key, values in values_by_key.items()}


def _list_shared_values(seeds: Sequence[Scores]) -> Mapping[str, list[float]]:
    return {key: [scores[key] for scores in seeds] for key in seeds[0] if all(key in scores for scores in seeds)}


def _matches_pattern(names: Iterable[str], pattern: str) -> bool:
    """Return whether `pattern` is one of `names`, or matches one as in a shell, where * does not match a slash."""
    return any(
        name == pattern or (name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)) for name in names
    )


def _add_flag_counts(seeds: Sequence[FlagCounts]) -> FlagCounts | None:
    counts = Counter[str]()
    for seed in seeds:
        counts.update(seed.counts)
    return FlagCounts(sum(seed.text_count for seed in seeds), dict(counts)) if seeds else None
