import errno
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from simpletext_bench import InputError, cache
from simpletext_bench.cache import ensure_directory, has_valid_checksums, load_array, store_array
from simpletext_bench.filesystem import write_files
from simpletext_bench.metrics.neural.loading import load_network, read_export_files
from simpletext_bench.metrics.neural.similarity import TextSimilarity
from simpletext_bench.metrics.semantic import MODEL

REFERENCES = ["cats sleep", "drugs help"]
# Each text has the start and end tokens and two words, so three shared tokens give a cosine of 3/4.
COSINES = pytest.approx([3 / 4, 1, 0])


def compute_cosines(bundle_directory=None):
    similarity = TextSimilarity(load_network(MODEL, bundle_directory=bundle_directory), REFERENCES)
    return similarity.compute_cosines(["drugs harm", "cats sleep", ""], [REFERENCES] * 3).tolist()


def make_read_only(monkeypatch, directory):
    """Permissions would not stop a test that runs as root."""

    def guard(call, is_write):
        def guarded(path, *arguments, **options):
            if Path(path).is_relative_to(directory) and is_write(path, *arguments):
                raise OSError(errno.EROFS, "Read-only file system")
            return call(path, *arguments, **options)

        return guarded

    monkeypatch.setattr(os, "mkdir", guard(os.mkdir, lambda path, *_: not Path(path).exists()))
    monkeypatch.setattr(os, "open", guard(os.open, lambda path, flags, *_: flags & (os.O_WRONLY | os.O_RDWR)))


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


DAMAGES = {
    "missing": Path.unlink,
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "one bit": flip_bit,
    "other JSON": lambda path: path.write_text("{}"),
}


def test_export_and_reference_vectors_are_cached(exported_models, embedded):
    assert compute_cosines() == COSINES
    assert len(embedded) == 3
    assert compute_cosines() == COSINES
    assert (exported_models, len(embedded)) == ([MODEL], 4)


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["model.onnx", "model.weights", "tokenizer.json", "metadata.json", "crc32.json"])
def test_damaged_model_is_exported_again(exported_models, tmp_path, name, damage):
    compute_cosines()
    DAMAGES[damage](next(tmp_path.rglob(name)))
    assert [compute_cosines(), compute_cosines()] == [COSINES, COSINES]
    assert len(exported_models) == 2


@pytest.mark.parametrize("damage", [*DAMAGES.values(), lambda path: np.save(path, np.load(path) * 0)])
def test_damaged_vectors_are_computed_again(exported_models, embedded, tmp_path, damage):
    compute_cosines()
    damage(next(tmp_path.rglob("*.npy")))
    assert [compute_cosines(), compute_cosines()] == [COSINES, COSINES]
    assert (len(exported_models), len(embedded)) == (1, 3 + 3 + 1)


@pytest.mark.parametrize(("deleted_pattern", "export_count"), [("*.npy", 1), ("model.weights", 2)])
def test_scoring_works_with_read_only_cache(exported_models, monkeypatch, tmp_path, deleted_pattern, export_count):
    compute_cosines()
    next(tmp_path.rglob(deleted_pattern)).unlink()
    make_read_only(monkeypatch, tmp_path)
    assert [compute_cosines(), compute_cosines()] == [COSINES, COSINES]
    assert len(exported_models) == export_count
    assert not list(tmp_path.rglob(deleted_pattern))


def test_scoring_works_if_cache_directory_cannot_be_created(exported_models, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert compute_cosines() == COSINES


def test_server_loads_model_and_reference_vectors_from_bundle(exported_models, embedded, monkeypatch, tmp_path):
    vectors = TextSimilarity(load_network(MODEL), REFERENCES).serialize_references()
    write_files(tmp_path / "server", read_export_files(MODEL) | vectors)
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path / "unused"))
    embedded.clear()
    assert compute_cosines(tmp_path / "server") == COSINES
    assert (len(exported_models), len(embedded), (tmp_path / "unused").exists()) == (1, 1, False)

    flip_bit(next((tmp_path / "server").rglob("model.weights")))
    with pytest.raises(InputError, match="build and upload the bundle again"):
        compute_cosines(tmp_path / "server")


def test_ensure_directory_creates_once_under_concurrency(monkeypatch, tmp_path):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path))
    created_directories = []

    def create_files(directory):
        created_directories.append(directory)
        (directory / "first").write_text("1")
        time.sleep(0.1)
        (directory / "second").write_text("2")

    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda _: (ensure_directory("thing", create_files) / "second").read_text(), range(4)))
    assert (contents, len(created_directories)) == (["2"] * 4, 1)


def test_ensure_directory_removes_partial_files_on_interrupt(monkeypatch, tmp_path):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path))

    def write_and_interrupt(directory):
        (directory / "half").write_text("1")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ensure_directory("thing", write_and_interrupt)
    assert not has_valid_checksums(tmp_path / "thing")
    assert not list(tmp_path.rglob("half"))


def test_store_array_evicts_oldest_arrays(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_MAX_ARRAY_BYTES", 2500)
    for timestamp, key in enumerate("abc"):
        store_array(tmp_path, key, np.ones(1000, dtype=np.uint8))
        os.utime(next(tmp_path.glob(f"{key}-*")), (timestamp, timestamp))
    assert [key for key in "abc" if load_array(tmp_path, key) is not None] == ["b", "c"]


def test_load_array_returns_none_if_two_cached_elements_are_swapped(tmp_path):
    store_array(tmp_path, "key", np.arange(10_000))
    (path,) = tmp_path.glob("*.npy")
    array = np.load(path, mmap_mode="r+")
    array[[1000, 1001]] = array[[1001, 1000]]
    array.flush()
    assert load_array(tmp_path, "key") is None


@pytest.mark.skipif(os.name == "nt", reason="On Windows, st_ctime is the creation time.")
def test_large_file_is_verified_again_only_after_it_changes(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_MIN_STAMPED_BYTES", 0)
    monkeypatch.setattr(cache, "_TIMESTAMP_RESOLUTION_SECONDS", 0.05)
    read_paths, compute_checksum = [], cache._compute_checksum
    monkeypatch.setattr(cache, "_compute_checksum", lambda path: read_paths.append(path) or compute_checksum(path))
    store_array(tmp_path, "key", np.arange(100))
    time.sleep(0.1)
    assert [load_array(tmp_path, "key").sum() for _ in range(2)] == [4950, 4950]
    (path,) = read_paths

    status = path.stat()
    flip_bit(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_array(tmp_path, "key") is None


def test_onnx_export_of_earlier_release_in_bundle_is_ignored(exported_models, tmp_path):
    write_files(tmp_path / "bundle" / MODEL.export_path, {"model.onnx": b"graph", "checksums.json": b"{}"})
    assert compute_cosines(tmp_path / "bundle") == COSINES
