"""Recognition of the files that an earlier comparison wrote, by name and content."""

import re
from pathlib import Path

DETAILS_DIRECTORY = "details"
TEAM_REPORTS_DIRECTORY = "team-reports"
COUNTED_RUNS_FILE = "counted-runs.json"
MAIN_FILES = ("results.html", "results.csv", "results.tex", "results.md", "pairs.csv")
GENERATED_MARKER = "<!-- Written by simpletext compare -->"

_MAX_INSPECTED_BYTES = 2**20
_LATEX_PATTERN = rb"% Needs \\usepackage\{booktabs"
_HTML_PATTERN = rb"""<!doctype html>.*content="default-src 'none'; style-src 'unsafe-inline'">.*<body class="%s">"""
# From a file name glob to the pattern that such a file starts with. The first matching glob applies.
_CONTENT_PATTERNS = {
    "results.html": _HTML_PATTERN % b"wide",
    "results.csv": rb"rank,run_id,[^\n]*_low,",
    "results.tex": _LATEX_PATTERN,
    "results.md": GENERATED_MARKER.encode(),
    "pairs.csv": rb"a,b,difference,p",
    f"{DETAILS_DIRECTORY}/counts-by-*.csv": rb".*\nTotal(,\d+)+\s*\Z",
    f"{DETAILS_DIRECTORY}/{COUNTED_RUNS_FILE}": rb'\{\s*"counted_runs":',
    f"{DETAILS_DIRECTORY}/*.csv": rb"rank,run_id,",
    f"{DETAILS_DIRECTORY}/*.tex": _LATEX_PATTERN,
    f"{DETAILS_DIRECTORY}/*.svg": rb"<svg [^>]*>\s*" + GENERATED_MARKER.encode(),
    f"{TEAM_REPORTS_DIRECTORY}/*.html": _HTML_PATTERN % b"wide team",
}


def is_comparison_output(path: Path) -> bool:
    pattern = next((pattern for glob, pattern in _CONTENT_PATTERNS.items() if path.absolute().match(glob)), None)
    if pattern is None or not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(pattern, file.read(_MAX_INSPECTED_BYTES), re.DOTALL) is not None


def list_previous_outputs(output_directory: Path) -> list[Path]:
    """Return the earlier output files whose names vary between comparisons.

    Each table is written as both .csv and .tex, so a table without its counterpart is a user's copy and is omitted.
    """
    paths = [
        path
        for directory in (DETAILS_DIRECTORY, TEAM_REPORTS_DIRECTORY)
        for path in output_directory.glob(f"{directory}/*")
        if is_comparison_output(path)
    ]
    paired_suffixes = {".csv": ".tex", ".tex": ".csv"}
    return [path for path in paths if path.with_suffix(paired_suffixes.get(path.suffix, path.suffix)) in paths]
