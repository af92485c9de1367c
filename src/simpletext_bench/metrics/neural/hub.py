"""Announces downloads from the Hugging Face hub, and reports a model that cannot be loaded."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from simpletext_bench.errors import InputError, escape_control_characters
from simpletext_bench.metrics.neural.backend import OUT_OF_MEMORY_HINT, is_out_of_memory

logger = logging.getLogger(__name__)

_LARGE_MODEL_BYTES = 1e9


@cache
def announce_download(name: str, revision: str, large_model_hint: str = "") -> None:
    """Log the size of a model's weights unless they are on this machine. The hub's client shows the progress."""
    if is_downloaded(name, revision):
        return
    size_bytes = fetch_download_size(name, revision)
    size = f"{size_bytes / 1e9:.1f} GB" if size_bytes >= _LARGE_MODEL_BYTES else f"{size_bytes / 1e6:.0f} MB"
    hint = "" if 0 < size_bytes < _LARGE_MODEL_BYTES else large_model_hint
    notice = f"Downloading the model {name}, {size if size_bytes else 'size unknown'}. {hint}"
    logger.warning(escape_control_characters(notice.strip()))


@cache
def resolve_revision(name: str, revision: str) -> str:
    """Return the commit hash of the branch or tag `revision` of the model `name`. Offline, the cache's is used."""
    with wrap_loading_errors(name, "Use the name of a model on huggingface.co, as OWNER/NAME or OWNER/NAME@COMMIT."):
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


def compute_directory_revision(directory: Path) -> str:
    """Return a hash of the files directly in a local model's `directory`, which takes the role of a commit hash."""
    digest = hashlib.sha256()
    with wrap_loading_errors(str(directory), "Use a directory that `save_pretrained` wrote."):
        for path in sorted(directory.iterdir()):
            if path.is_file() and not path.name.startswith("."):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def fetch_download_size(name: str, revision: str) -> int:
    """Return the size of a model's weights in bytes, or 0 if the hub does not report it."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, model_info

    try:
        files = [file.rfilename for file in model_info(name, revision=revision, timeout=10).siblings or []]
        weights = [file for file in files if file.startswith("model") and file.endswith(".safetensors")]
        weights = weights or [file for file in files if file.startswith("pytorch_model") and file.endswith(".bin")]
        return sum(get_hf_file_metadata(hf_hub_url(name, file, revision=revision)).size or 0 for file in weights)
    except Exception:  # the download comes next, and reports the cause
        return 0


def is_downloaded(name: str, revision: str) -> bool:
    """Whether `name` is a local directory, or the hub's cache has the model's weights."""
    from huggingface_hub import try_to_load_from_cache

    if Path(name).exists():
        return True
    config_path = try_to_load_from_cache(name, "config.json", revision=revision)
    # The configuration is downloaded first, so an interrupted download leaves it without the weights.
    return isinstance(config_path, str) and any(
        file.suffix in (".safetensors", ".bin") for file in Path(config_path).parent.iterdir()
    )


@contextmanager
def wrap_loading_errors(name: str, hint: str) -> Iterator[None]:
    """Raise InputError for a failure to load the model `name`. A model that the user names can fail in any way."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise InputError(f"The model {name} does not fit in memory. {OUT_OF_MEMORY_HINT}") from None
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Could not load the model {name}: {cause}", hint) from None
