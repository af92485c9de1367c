"""Resolution of the names in the `results` setting, which are run ids or submission ids, to runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from simpletext_bench.codabench.result_rules import normalize_name
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.errors import InputError, format_examples, format_value


class RunNameIndex:
    """Finds runs by name, as indices into `files`, and records each name that matched.

    A submission id takes precedence over a run id with the same digits, which a participant is free to choose.
    """

    def __init__(self, files: Sequence[RunFile]) -> None:
        self._files = files
        self.matched_names: set[str] = set()
        indices_by_run_id: defaultdict[str, list[int]] = defaultdict(list)
        indices_by_submission_id: defaultdict[str, list[int]] = defaultdict(list)
        for index, file in enumerate(files):
            for run_id in set(map(normalize_name, filter(None, [file.submitted_id, file.origin.run_name]))):
                indices_by_run_id[run_id].append(index)
            for submission_id in file.origin.submission_ids:
                indices_by_submission_id[str(submission_id)].append(index)
        self._indices_by_name = {**indices_by_run_id, **indices_by_submission_id}

    def find_runs(self, key: str, names: Iterable[str], get_owner: Callable[[int], str | None]) -> dict[int, str]:
        """Map the index of each run that one of `names`, from the setting `key`, matches to that name.

        `get_owner` returns a run's team, or None if the setting cannot affect the run. Raise `InputError` if a name
        matches the runs of several teams.
        """
        names_by_index: dict[int, str] = {}
        for name in names:
            if not (indices := self._indices_by_name.get(normalize_name(name))):
                continue
            self.matched_names.add(normalize_name(name))
            owned_indices = [index for index in indices if get_owner(index) is not None]
            if len(set(map(get_owner, owned_indices))) > 1:
                runs = format_examples(owned_indices, max_count=10, formatter=self._describe_run)
                raise InputError(
                    f"`results.{key}`: {format_value(name)} must name the runs of one team, but matches {runs}. "
                    "Replace it with the submission ids, or list the accounts of one team in `results.teams`."
                )
            names_by_index |= dict.fromkeys(indices, name)
        return names_by_index

    def _describe_run(self, index: int) -> str:
        file = self._files[index]
        if file.origin.submission_id is None:
            return file.name
        return f"submission {file.origin.submission_id} of {format_value(file.origin.account)}"
