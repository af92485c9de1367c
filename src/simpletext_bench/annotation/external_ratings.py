"""Ratings from an external table, which has a column for each aspect or a row for each rating."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from simpletext_bench.annotation.aspects import get_annotation_spec
from simpletext_bench.annotation.coefficients import MeasurementLevel
from simpletext_bench.annotation.external_tables import ExternalTable
from simpletext_bench.annotation.rating_values import (
    is_boolean_text,
    is_missing_value,
    is_verbal_scale,
    parse_rating_values,
)
from simpletext_bench.annotation.ratings import AspectRatings, Ratings, Votes
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import (
    InputError,
    ValidationIssue,
    format_choices,
    format_examples,
    format_value,
    raise_for_issues,
)
from simpletext_bench.formats.records import Row, normalize_field_name
from simpletext_bench.scoring.validation import Verdict
from simpletext_bench.tasks.annotation_spec import AnnotationKey

logger = logging.getLogger(__name__)

_FLATTEN_HINT = "Flatten it to one row for each item and judge, with the columns item, judge and one for each aspect."
_SOURCE_COLUMN_HINT = 'To match items by their source texts, add `columns={"source": "HEADER"}`.'
_MIN_SOURCE_SIMILARITY = 85  # per cent; the table's copy of a source may differ in tokenisation and typography
# With shifted ids, about half of the outputs are more similar to another source than to their own.
_MAX_MISMATCH_PROPORTION = 0.25


@dataclass(frozen=True)
class RatingOptions:
    """How to interpret a table of ratings."""

    aspects: Sequence[str] = ()  # empty for all
    levels: Sequence[str] = ()  # the labels of a verbal scale, from lowest to highest
    scale: MeasurementLevel | None = None  # None unless the user states it


def read_external_ratings(
    table: ExternalTable, options: RatingOptions, collection: Collection | None, runs: Iterable[Verdict]
) -> Ratings:
    """Read the ratings in `table`. With `collection`, also find the rated texts, so that metrics can score them."""
    keys: list[AnnotationKey] = list(
        zip(table.get_field("item"), table.get_field("run"), table.get_field("output"), strict=True)
    )
    aspects = [
        _read_aspect(table, name, column_name, row_indexes, keys, options)
        for name, (column_name, row_indexes) in _locate_aspects(table, options, keys).items()
    ]
    keys_by_run: defaultdict[str, set[AnnotationKey]] = defaultdict(set)
    for key in keys:
        if run_id := key[1]:
            keys_by_run[run_id].add(key)
    rows = _build_prediction_rows(table, keys, collection, runs) if collection else {}
    return Ratings(aspects, rows, dict(keys_by_run))


def _locate_aspects(
    table: ExternalTable, options: RatingOptions, keys: Sequence[AnnotationKey]
) -> dict[str, tuple[str, Sequence[int]]]:
    """Return the column name and the row indexes of the values of each selected aspect."""
    all_indexes, rating_column = range(len(table)), table.field_mapping.get("rating")
    if "aspect" in table.field_mapping:
        if not rating_column:
            raise InputError(
                f"{table.file}: the table has a column of aspects but no column of ratings. "
                'Name it with `columns={"rating": "HEADER"}`.'
            )
        indexes_by_aspect: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(table.get_field("aspect")):
            indexes_by_aspect[normalize_field_name(name) or "rating"].append(index)
        selected_names = list(map(normalize_field_name, options.aspects)) or list(indexes_by_aspect)
        for name in selected_names:
            if name not in indexes_by_aspect:
                raise InputError(
                    f"{table.file}: no aspect {format_value(name)}; expected {format_choices(name, indexes_by_aspect)}."
                )
        return {name: (rating_column, indexes_by_aspect[name]) for name in selected_names}
    if rating_column and not options.aspects:
        return {rating_column: (rating_column, all_indexes)}
    column_names = table.select_columns(options.aspects, "aspects") or _detect_aspect_columns(
        table, options.levels, keys
    )
    return {name: (name, all_indexes) for name in column_names}


def _detect_aspect_columns(table: ExternalTable, levels: Sequence[str], keys: Sequence[AnnotationKey]) -> list[str]:
    """Return the columns with ratings, and log those that may hold further ones."""
    numeric_columns, aspect_columns, ignored_columns = table.list_numeric_columns(), [], []
    for name in table.get_value_columns():
        cells = {
            (key, cell.casefold())
            for key, cell in zip(keys, table.get_column(name), strict=True)
            if not is_missing_value(cell)
        }
        labels = {label for _, label in cells}
        varies_by_judge = len(cells) > len({key for key, _ in cells})
        is_verbal = _uses_levels(labels, levels) or (varies_by_judge and is_verbal_scale(labels))
        if (name in numeric_columns or is_verbal) and not table.is_metadata(name):
            aspect_columns.append(name)
        elif (
            name in numeric_columns
            or table.find_list_row(name) is not None
            or (varies_by_judge and not table.is_metadata(name))
        ):
            ignored_columns.append(name)
    if not aspect_columns:
        for name in ignored_columns:
            _check_single_values(table, name)
        raise InputError(f"{table.file}: no column of numeric ratings. Name the columns of ratings with `aspects=`.")
    if ignored_columns:
        columns = format_examples(ignored_columns, max_count=12, formatter=format_value)
        logger.warning(
            "%s: ignored the columns %s. If one holds ratings, name it with `aspects=`.", table.file, columns
        )
    return aspect_columns


def _check_single_values(table: ExternalTable, column_name: str) -> None:
    if (row_index := table.find_list_row(column_name)) is not None:
        raise InputError(
            f"{table.file}, {table.format_location(row_index)}: `{column_name}` must be one rating, got a list. "
            f"{_FLATTEN_HINT}"
        )


def _uses_levels(labels: set[str], levels: Sequence[str]) -> bool:
    """Return whether most of the distinct, case-folded `labels` are among `levels`, and not only as digits."""
    shared_labels = labels.intersection(map(str.casefold, levels))
    return any(not label.isdigit() for label in shared_labels) and 2 * len(shared_labels) > len(labels)


def _read_aspect(
    table: ExternalTable,
    name: str,
    column_name: str,
    row_indexes: Sequence[int],
    keys: Sequence[AnnotationKey],
    options: RatingOptions,
) -> AspectRatings:
    """Read the cells as levels of a verbal scale, else as numbers if most are, else as unordered categories."""
    _check_single_values(table, column_name)
    cells = table.get_column(column_name)
    filled_cells = [cells[index] for index in row_indexes if not is_missing_value(cells[index])]
    labels = set(map(str.casefold, filled_cells))
    numbers_by_cell = parse_rating_values(filled_cells)
    numeric_count = sum(cell in numbers_by_cell for cell in filled_cells)
    is_categorical = False
    if _uses_levels(labels, options.levels):
        grades = {level.casefold(): float(grade) for grade, level in enumerate(options.levels, start=1)}
        grades_by_cell = {cell: grades[cell.casefold()] for cell in filled_cells if cell.casefold() in grades}
        values = table.convert_cells(column_name, row_indexes, grades_by_cell, "one of `levels=`")
    elif 2 * numeric_count > len(filled_cells):
        expected = "a number, or labels that `levels=` lists from lowest to highest"
        values = table.convert_cells(column_name, row_indexes, numbers_by_cell, expected)
    else:
        _check_categories(table.file, name, labels, numeric_count > 0, options.scale)
        codes = {label: float(code) for code, label in enumerate(sorted(labels))}
        values = {index: codes[cells[index].casefold()] for index in row_indexes if not is_missing_value(cells[index])}
        is_categorical = True
    votes = _group_votes(table, name, values, keys)
    scale: MeasurementLevel = "nominal" if is_categorical or all(map(is_boolean_text, labels)) else "ordinal"
    scores = {} if is_categorical else {key: fmean(votes_by_judge.values()) for key, votes_by_judge in votes.items()}
    return AspectRatings(name, scale, votes, scores)


def _check_categories(
    file_name: str, aspect_name: str, labels: set[str], has_numbers: bool, scale: MeasurementLevel | None
) -> None:
    """Reject labels whose order is unknown but affects alpha. With two labels, alpha is the same on every scale."""
    if len(labels) > 2 and scale != "nominal" and (scale or has_numbers or is_verbal_scale(labels)):
        examples = format_examples(sorted(labels), max_count=7, formatter=format_value)
        raise InputError(
            f"{file_name}: `{aspect_name}` has the labels {examples}, whose order is unknown. "
            'List them from lowest to highest with `levels=`, give `scale="nominal"` if they have no order, '
            "or select other columns with `aspects=`."
        )


def _group_votes(
    table: ExternalTable, aspect_name: str, values_by_row: Mapping[int, float], keys: Sequence[AnnotationKey]
) -> Votes:
    """Group the values by prediction and judge. Raise InputError if a judge has two different values for one."""
    votes: Votes = {}
    first_indexes: dict[tuple[AnnotationKey, str], int] = {}
    judge_names: dict[str, str] = {}  # the first form of each name, by its case-folded form
    judges = [judge_names.setdefault(judge.casefold(), judge) for judge in table.get_field("judge")]
    for row_index, value in values_by_row.items():
        key, judge = keys[row_index], judges[row_index]
        first_index = first_indexes.setdefault((key, judge), row_index)
        if votes.setdefault(key, {}).setdefault(judge, value) != value:
            description = f"ratings of {aspect_name} for one prediction by one judge"
            hint = 'Name the column of the judge, the run or the output with `columns={"FIELD": "HEADER"}`'
            raise table.build_duplicate_error(first_index, row_index, description, hint)
    return votes


def _build_prediction_rows(
    table: ExternalTable, keys: list[AnnotationKey], collection: Collection, runs: Iterable[Verdict]
) -> dict[AnnotationKey, Row]:
    """Return the subject row of each rated prediction, from the table's output column or else from `runs`."""
    spec, item_ids = get_annotation_spec(collection), _resolve_item_ids(table, collection)
    item_ids_by_key = dict(zip(keys, item_ids, strict=True))
    rows: dict[AnnotationKey, Row | None] = {}
    if "output" in table.field_mapping:
        outputs = dict.fromkeys(zip(item_ids, table.get_field("output"), strict=True))
        _check_outputs_match_sources(table, list(outputs), collection.source_texts)
        rows = {key: spec.build_text_row(item_id, key[2]) for key, item_id in item_ids_by_key.items()}
    else:
        for verdict in runs:
            for key, item_id in item_ids_by_key.items():
                if key[1] == verdict.run_id:
                    run_rows = spec.build_run_rows(verdict.run, collection, [item_id])
                    rows[key] = run_rows[0] if len(run_rows) == 1 else None
    if not any(rows.values()):
        raise InputError(
            f"{table.file}: no prediction that the metrics of {collection.task.name} can score. Name the column of "
            'the rated texts with `columns={"output": "HEADER"}`, or pass the runs whose ids the table has.'
        )
    return {key: row for key, row in rows.items() if row}


def _resolve_item_ids(table: ExternalTable, collection: Collection) -> list[str]:
    """Return the collection's item id for each row. Match by source text if the table has it, since ids may differ."""
    source_texts = collection.source_texts
    field = "source" if "source" in table.field_mapping else "item"
    cells = table.get_field(field)
    if field == "source":
        pairs = list(zip(cells, table.get_field("item"), strict=True))
        ids_by_pair = {(text, table_id): _find_item_id(text, table_id, source_texts) for text, table_id in set(pairs)}
        item_ids = [ids_by_pair[pair] for pair in pairs]
        expected, hint = "a text of the sources", ""
    else:
        item_ids = [cell if cell in source_texts else "" for cell in cells]
        expected = f"an id of the sources, such as {format_value(next(iter(source_texts)))}"
        hint = _SOURCE_COLUMN_HINT
    issues = [
        ValidationIssue(table.format_location(index), table.field_mapping[field], format_value(cell), expected, hint)
        for index, (cell, item_id) in enumerate(zip(cells, item_ids, strict=True))
        if not item_id
    ]
    raise_for_issues(table.file, issues)
    return item_ids


def _find_item_id(text: str, preferred_id: str, source_texts: Mapping[str, str]) -> str:
    """Return `preferred_id` if its source equals `text`, else the id of the most similar source, or "" if none is."""
    from rapidfuzz import fuzz, process, utils

    if source_texts.get(preferred_id) == text:
        return preferred_id
    best_match = process.extractOne(
        text, source_texts, scorer=fuzz.ratio, processor=utils.default_process, score_cutoff=_MIN_SOURCE_SIMILARITY
    )
    return best_match[2] if best_match else ""


def _check_outputs_match_sources(
    table: ExternalTable, outputs: list[tuple[str, str]], source_texts: Mapping[str, str]
) -> None:
    """Reject shifted ids, such as those counted from 0 instead of 1. `outputs` are pairs of item id and text."""
    item_ids = list(dict.fromkeys(item_id for item_id, _ in outputs))
    next_ids = dict(zip(item_ids, [*item_ids[1:], *item_ids[:1]], strict=True))
    mismatch_count = sum(
        _count_shared_words(text, source_texts[next_ids[item_id]]) > _count_shared_words(text, source_texts[item_id])
        for item_id, text in outputs
    )
    if mismatch_count > max(1, _MAX_MISMATCH_PROPORTION * len(outputs)):
        raise InputError(
            f"{table.file}: {mismatch_count:,} of {len(outputs):,} outputs are more similar to another source than to "
            f"the one in `{table.field_mapping['item']}`, so the ids may differ from the collection's. "
            f"{_SOURCE_COLUMN_HINT}"
        )


def _count_shared_words(first: str, second: str) -> int:
    return len(set(first.casefold().split()) & set(second.casefold().split()))
