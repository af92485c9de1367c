"""Loading of the plugins in a bundle's copy of this package, and the check that they belong to a kit's data."""

from collections.abc import Mapping
from pathlib import Path

from simpletext_bench.errors import InputError
from simpletext_bench.plugin_loading import get_loaded_plugins, load_plugin
from simpletext_bench.plugin_manifest import INSTALLATION_ROOT, list_bundled_plugin_paths


def load_bundled_plugins(root: Path = INSTALLATION_ROOT) -> None:
    for path in list_bundled_plugin_paths(root):
        load_plugin(path)


def check_plugin_fingerprints(location: str, expected_fingerprints: Mapping[str, str]) -> None:
    """Raise InputError unless the plugins that a starting kit's collection names are loaded, with the same content."""
    if not {plugin.fingerprint for plugin in get_loaded_plugins()}.issuperset(expected_fingerprints.values()):
        load_bundled_plugins()
    plugins = get_loaded_plugins()
    for name, fingerprint in expected_fingerprints.items():
        if all(plugin.fingerprint != fingerprint for plugin in plugins):
            has_other_version = any(plugin.name == name for plugin in plugins)
            state = "another version of it is loaded" if has_other_version else "it is not installed"
            raise InputError(
                f"{location}: this data is scored with the plugin {name}, but {state}. "
                "Install the wheel of the starting kit that contains the data, as its README shows."
            )
