"""The list of the plugins that a bundle adds to its copies of this package, in the programs and in the starting kit."""

import json
from pathlib import Path

BUNDLED_DIRECTORY = "simpletext_bench/bundled"  # relative to the root of a program or a wheel
# The keys are "plugins", with each plugin's path relative to `BUNDLED_DIRECTORY`, and "requirements".
MANIFEST_FILE = f"{BUNDLED_DIRECTORY}/plugin-manifest.json"
INSTALLATION_ROOT = Path(__file__).resolve().parents[1]


def list_bundled_plugin_paths(root: Path = INSTALLATION_ROOT) -> list[Path]:
    """Return the paths of the plugins in the copy of this package under `root`. A release has none."""
    manifest_path = root / MANIFEST_FILE
    paths = json.loads(manifest_path.read_bytes())["plugins"] if manifest_path.is_file() else []
    return [root / BUNDLED_DIRECTORY / path for path in paths]
