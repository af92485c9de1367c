"""Helpers that read and fill sheets. The sample judgements of these tests are model-labelled."""

import csv

import openpyxl

from tests.helpers import run_cli


def read_sheet(path):
    if path.suffix == ".xlsx":
        header, *cells = openpyxl.load_workbook(path).active.iter_rows(values_only=True)
        return [dict(zip(header, row, strict=True)) for row in cells]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_workbook(path, get_values):
    workbook = openpyxl.load_workbook(path)
    for row, cells in zip(read_sheet(path), workbook.active.iter_rows(min_row=2), strict=True):
        for name, value in get_values(row).items():
            cells[list(row).index(name)].value = value
    workbook.save(path)
    return path


def save_as_csv(path, rows, encoding="utf-8"):
    """Write `rows` with semicolons, as spreadsheets do in many locales. What cannot be encoded becomes "?"."""
    with path.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return path


def merge_sheet_rows(data, rows, *options, name="sheet.csv", exit_code=0):
    return run_cli(
        "pool", "--merge", save_as_csv(data.parent / name, rows), "--data", data, *options, exit_code=exit_code
    )
