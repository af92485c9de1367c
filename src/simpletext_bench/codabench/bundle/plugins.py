"""The selection of a bundle's plugins, and their layout in its copies of this package."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from simpletext_bench.baselines.registry import list_trivial_baselines
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents, prefix_paths
from simpletext_bench.formats.writers import serialize_json
from simpletext_bench.plugin_loading import find_declaring_plugin
from simpletext_bench.plugin_manifest import BUNDLED_DIRECTORY, MANIFEST_FILE
from simpletext_bench.plugin_origins import Plugin


@dataclass(frozen=True)
class BundlePlugins:
    """The plugins of one bundle, with `plugin_requirements`. Both are empty if it uses no plugin."""

    plugins: tuple[Plugin, ...] = ()
    requirements: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.plugins)

    @property
    def fingerprints(self) -> dict[str, str]:
        return {plugin.name: plugin.fingerprint for plugin in self.plugins}

    @property
    def digest(self) -> str:
        return hashlib.sha256(serialize_json([self.fingerprints, self.requirements])).hexdigest()[:12]

    def build_package_files(self) -> FileContents:
        """Return the files to add to a copy of this package. Each plugin has a directory, as data files may clash."""
        files: FileContents = {}
        for plugin in self.plugins:
            files |= prefix_paths(f"{BUNDLED_DIRECTORY}/{plugin.name}", dict(plugin.files))
        paths = [f"{plugin.name}/{plugin.path.name}" for plugin in self.plugins if plugin.path]
        return files and files | {MANIFEST_FILE: serialize_json({"plugins": paths, "requirements": self.requirements})}


def select_bundle_plugins(settings: CompetitionSettings, subtasks: Sequence[Subtask]) -> BundlePlugins:
    """Return the plugins of `settings` that `subtasks` use. Raise InputError if they need one that is not listed."""
    listed_fingerprints = {plugin.fingerprint for plugin in settings.plugins}
    used_fingerprints = set()
    for subtask in subtasks:
        for kind, name in _list_required_declarations(subtask):
            if (plugin := find_declaring_plugin(kind, name)) is None:
                continue
            if plugin.fingerprint not in listed_fingerprints:
                fix = f"Add {plugin.path}, or a copy of it," if plugin.path else "Move it into a file, and add that"
                raise InputError(
                    f"{subtask.name}: the {kind} {name} comes from the plugin {plugin.name}, which the settings do not "
                    f"list, so the server would lack it. {fix} to `plugins`, and pin the libraries that it imports in "
                    "`plugin_requirements`."
                )
            used_fingerprints.add(plugin.fingerprint)
    task_names = {name for subtask in subtasks for name in subtask.task.lineage}
    plugins = tuple(
        plugin
        for plugin in settings.plugins
        if plugin.fingerprint in used_fingerprints
        or any(key.partition("/")[0] in task_names for key in plugin.declared_names.get("baseline", ()))
    )
    return BundlePlugins(plugins, settings.plugin_requirements if plugins else ())


def list_unused_plugin_notices(settings: CompetitionSettings, bundles: Sequence[BundlePlugins]) -> list[str]:
    """Return a notice for each plugin of `settings` that declares a metric, and is in none of `bundles`."""
    return [
        f"None of these bundles contains the plugin {plugin.name}. To use it, add "
        f"{' or '.join(plugin.declared_names['metric'])} to a subtask's `metrics`."
        for plugin in settings.plugins
        if "metric" in plugin.declared_names and not any(plugin in bundle.plugins for bundle in bundles)
    ]


def _list_required_declarations(subtask: Subtask) -> Iterator[tuple[str, str]]:
    """Yield the kind and the name of each registry entry on which the subtask's scores or floor depend."""
    task, config = subtask.task, subtask.splits[subtask.phases[0].split].setup
    option_metric_names = [option.partition(".")[0] for option in config.metric_options]
    for name in [*config.metrics, *task.default_metrics, *option_metric_names]:
        yield "metric", name
    for task_name in task.lineage:
        yield "task", task_name
        for baseline in list_trivial_baselines(task):
            yield "baseline", f"{task_name}/{baseline.name}"
