"""A pytest plugin that lets two environments share the suite: the second runs the tests that the first did not pass."""


class PassedLog:
    """Deselects the tests that the file at `path` lists, and adds those that pass."""

    def __init__(self, path, is_worker):
        self._path, self._is_worker = path, is_worker
        self._passed_ids = set(path.read_text(encoding="utf-8").split("\n")) if path.exists() else set()

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in self._passed_ids])
        items[:] = [item for item in items if item.nodeid not in self._passed_ids]

    def pytest_terminal_summary(self, terminalreporter):
        if not self._is_worker:
            passed_ids = self._passed_ids | {report.nodeid for report in terminalreporter.stats.get("passed", [])}
            self._path.write_text("\n".join(sorted(passed_ids)), encoding="utf-8")
