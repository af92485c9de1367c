"""The names by which a user may refer to a run of a comparison."""

from pathlib import PurePosixPath

from simpletext_bench.comparison.batch import RunStatistics


def list_run_names(run: RunStatistics) -> set[str]:
    """Return the run's name and id, and each trailing part of its file's path, with and without the suffix."""
    names = {run.verdict.run_id, run.run_id}
    if run.file.rows is None:
        for path in map(PurePosixPath, map(normalize_run_name, [run.file.name, str(run.file.path.absolute())])):
            for parts in (path.parts, (path.parent / path.stem).parts):
                names.update(str(PurePosixPath(*parts[start:])) for start in range(len(parts)))
    return set(map(normalize_run_name, names))


def normalize_run_name(name: str) -> str:
    return name.strip().replace("\\", "/").removeprefix("./")
