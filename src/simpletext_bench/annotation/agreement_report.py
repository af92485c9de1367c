"""The output of `simpletext agreement`, as JSON and as text tables."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from simpletext_bench.annotation.agreement import AspectAgreement
from simpletext_bench.annotation.coefficients import Correlation, Interval
from simpletext_bench.errors import escape_control_characters
from simpletext_bench.reports.tables import TableCells, format_sections, format_text_table

_MAX_PRINTED_PAIRS = 10  # the pairs of five judges; with more, only the mean kappas are printed


def build_agreement_json(aspects: Sequence[AspectAgreement]) -> dict[str, Any]:
    return {
        "alpha": {aspect.name: aspect.alpha for aspect in aspects},
        "alpha_by_label": {aspect.name: aspect.alpha_by_label for aspect in aspects if aspect.alpha_by_label},
        "kappa": {aspect.name: [pair._asdict() for pair in aspect.pairs] for aspect in aspects},
        "aspects": {
            aspect.name: {name: getattr(aspect, name) for name in ("scale", "judges", "answers", "shared_answers")}
            for aspect in aspects
        },
        "correlations": {
            aspect.name: {
                score_key: {
                    name: correlation and correlation._asdict() for name, correlation in metric._asdict().items()
                }
                for score_key, metric in aspect.metrics.items()
            }
            for aspect in aspects
            if aspect.metrics
        },
    }


def format_agreement(aspects: Sequence[AspectAgreement]) -> str:
    sections = {}
    if any(aspect.shared_answers for aspect in aspects):
        sections["Agreement among the judges"] = _format_table(_build_judges_table(aspects), text_column_count=2)
        if max(len(aspect.pairs) for aspect in aspects) <= _MAX_PRINTED_PAIRS:
            sections["Agreement of each pair of judges"] = _format_table(
                _build_pairs_table(aspects), text_column_count=2
            )
    for aspect in aspects:
        if aspect.metrics:
            title = f"Correlation with the judges' {escape_control_characters(aspect.name)}, with 95% intervals"
            sections[title] = _format_table(_build_metrics_table(aspect))
    return format_sections(sections)


def _build_judges_table(aspects: Sequence[AspectAgreement]) -> TableCells:
    rows = [["Aspect", "Scale", "Judges", "Predictions", "Shared", "Alpha", "Mean kappa", "Weighted"]]
    for aspect in aspects:
        counts = [f"{count:,}" for count in (aspect.judges, aspect.answers, aspect.shared_answers)]
        kappas = [
            _compute_defined_mean(pair.kappa for pair in aspect.pairs),
            _compute_defined_mean(pair.weighted_kappa for pair in aspect.pairs),
        ]
        rows.append([aspect.name, aspect.scale, *counts, *map(_format_coefficient, [aspect.alpha, *kappas])])
        rows += [
            [f"  {code}", "nominal", "", "", "", _format_coefficient(alpha), "", ""]
            for code, alpha in aspect.alpha_by_label.items()
        ]
    return rows


def _build_pairs_table(aspects: Sequence[AspectAgreement]) -> TableCells:
    rows = [["Aspect", "Judges", "Shared", "Kappa", "Weighted"]]
    for aspect in aspects:
        for pair in aspect.pairs:
            judges = ", ".join(judge or "(no name)" for judge in pair.judges)
            rows.append(
                [
                    aspect.name,
                    judges,
                    f"{pair.answers:,}",
                    _format_coefficient(pair.kappa),
                    _format_coefficient(pair.weighted_kappa),
                ]
            )
    return rows


def _build_metrics_table(aspect: AspectAgreement) -> TableCells:
    has_runs = any(metric.by_run for metric in aspect.metrics.values())
    rows = [["Metric", "Predictions", "Pearson", "Spearman", *(["Runs", "Pearson", "Spearman"] if has_runs else [])]]
    for score_key, metric in aspect.metrics.items():
        rows.append(
            [score_key, *_format_correlation(metric.by_item), *(_format_correlation(metric.by_run) if has_runs else [])]
        )
    return rows


def _format_correlation(correlation: Correlation | None) -> list[str]:
    if correlation is None:
        return ["", "-", "-"]
    count, pearson, pearson_interval, spearman, spearman_interval = correlation
    return [
        f"{count:,}",
        _format_with_interval(pearson, pearson_interval),
        _format_with_interval(spearman, spearman_interval),
    ]


def _format_with_interval(value: float, interval: Interval | None) -> str:
    return _format_coefficient(value) + (f" [{interval[0]:5.2f}, {interval[1]:5.2f}]" if interval else "")


def _compute_defined_mean(values: Iterable[float | None]) -> float | None:
    defined_values = [value for value in values if value is not None]
    return fmean(defined_values) if defined_values else None


def _format_coefficient(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _format_table(cells: TableCells, text_column_count: int = 1) -> str:
    return format_text_table(
        [list(map(escape_control_characters, row)) for row in cells],
        right_align=True,
        left_aligned_count=text_column_count,
    )
