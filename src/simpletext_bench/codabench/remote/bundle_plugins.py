"""Loading of the plugins inside a bundle's zip, so that local results come from the code that the server runs."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simpletext_bench.bundled_plugins import load_bundled_plugins
from simpletext_bench.codabench.plugin_requirements import check_requirements_installed
from simpletext_bench.codabench.remote.bundle_archive import BundlePhase
from simpletext_bench.filesystem import write_files
from simpletext_bench.plugin_loading import isolate_plugins
from simpletext_bench.plugin_manifest import BUNDLED_DIRECTORY, MANIFEST_FILE


@contextmanager
def use_bundled_plugins(phase: BundlePhase) -> Iterator[None]:
    """Replace the loaded plugins with those of the scoring program of `phase`, until the context exits."""
    members = phase.parts["scoring_program"].members
    files = {name: member.read() for name, member in members.items() if name.startswith(f"{BUNDLED_DIRECTORY}/")}
    if MANIFEST_FILE in files:
        check_requirements_installed("The bundle", json.loads(files[MANIFEST_FILE])["requirements"])
    with tempfile.TemporaryDirectory() as directory, isolate_plugins():
        write_files(Path(directory), files)
        load_bundled_plugins(Path(directory))
        yield
