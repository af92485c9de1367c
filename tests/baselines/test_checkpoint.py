import pytest

from simpletext_bench.baselines.checkpoint import map_with_checkpoint, retain_checkpoints

WORDS = ["a", "bbbbb", "cc", "dddd", "ééé"]
EXPECTED_RESULTS = [word.upper() for word in WORDS]


@pytest.fixture(autouse=True)
def checkpoint_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path))
    return tmp_path / "unfinished"


class MockProcessor:
    """Converts words to upper case, records its batches, and raises KeyboardInterrupt after `max_batch_count`."""

    def __init__(self, max_batch_count=None):
        self.batches, self.max_batch_count = [], max_batch_count

    def __call__(self, batch):
        if len(self.batches) == self.max_batch_count:
            raise KeyboardInterrupt
        self.batches.append(batch)
        return [word.upper() for word in batch]


def run_until_interrupted(batch_count):
    with pytest.raises(KeyboardInterrupt):
        map_with_checkpoint("label", MockProcessor(batch_count), WORDS, 2, "settings")


def test_map_with_checkpoint_batches_distinct_inputs_longest_first_and_preserves_order(checkpoint_directory):
    processor = MockProcessor()
    assert map_with_checkpoint("label", processor, ["a", "ccc", "a", "bb"], 2, None) == ["A", "CCC", "A", "BB"]
    assert processor.batches == [["ccc", "bb"], ["a"]]
    assert list(checkpoint_directory.iterdir()) == []


def test_checkpoint_resumes_with_different_batch_size(checkpoint_directory):
    run_until_interrupted(batch_count=1)
    processor = MockProcessor()
    assert map_with_checkpoint("label", processor, WORDS, 3, "settings") == EXPECTED_RESULTS
    assert processor.batches == [["dddd", "cc", "a"]]
    assert list(checkpoint_directory.iterdir()) == []


@pytest.mark.parametrize("lost_byte_count", [1, 5])
def test_checkpoint_recomputes_truncated_record(checkpoint_directory, lost_byte_count):
    run_until_interrupted(batch_count=1)
    (path,) = checkpoint_directory.iterdir()
    path.write_bytes(path.read_bytes()[:-lost_byte_count])
    run_until_interrupted(batch_count=1)
    processor = MockProcessor()
    assert map_with_checkpoint("label", processor, WORDS, 2, "settings") == EXPECTED_RESULTS
    assert processor.batches == [["cc", "a"]]


@pytest.mark.parametrize("corrupt_line", [b"\0\0\0", b"\xff[", b"7", b"[[], 1]"])
def test_checkpoint_recomputes_from_first_corrupt_record(checkpoint_directory, corrupt_line):
    run_until_interrupted(batch_count=2)
    (path,) = checkpoint_directory.iterdir()
    first_line, _, *later_lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([first_line, corrupt_line, *later_lines]))
    processor = MockProcessor()
    assert map_with_checkpoint("label", processor, WORDS, 5, "settings") == EXPECTED_RESULTS
    assert len(*processor.batches) == 4


def test_map_succeeds_with_unwritable_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SIMPLETEXT_CACHE", str(tmp_path / "file"))
    assert map_with_checkpoint("label", MockProcessor(), WORDS, 2, "settings") == EXPECTED_RESULTS


def test_checkpoint_restarts_if_first_record_is_truncated(checkpoint_directory):
    run_until_interrupted(batch_count=1)
    (path,) = checkpoint_directory.iterdir()
    path.write_bytes(path.read_bytes()[:4])
    assert map_with_checkpoint("label", MockProcessor(), WORDS, 2, "settings") == EXPECTED_RESULTS


@pytest.mark.parametrize(("label", "settings"), [("label", "other settings"), ("other label", "settings")])
def test_checkpoint_is_not_reused_with_other_label_or_settings(label, settings):
    run_until_interrupted(batch_count=2)
    processor = MockProcessor()
    map_with_checkpoint(label, processor, WORDS, 5, settings)
    assert sorted(*processor.batches) == sorted(WORDS)


def test_retain_checkpoints_keeps_completed_stage_until_run_completes(checkpoint_directory):
    with pytest.raises(KeyboardInterrupt), retain_checkpoints():
        map_with_checkpoint("first", MockProcessor(), WORDS, 2, None)
        map_with_checkpoint("second", MockProcessor(0), WORDS, 2, None)
    with retain_checkpoints():
        assert map_with_checkpoint("first", MockProcessor(0), WORDS, 2, None) == map_with_checkpoint(
            "second", MockProcessor(), WORDS, 2, None
        )
    assert list(checkpoint_directory.iterdir()) == []


def test_map_splits_batch_when_out_of_memory():
    def convert_to_upper(batch):
        if len(batch) > 2:
            raise RuntimeError("CUDA out of memory.")
        return [text.upper() for text in batch]

    assert map_with_checkpoint("test", convert_to_upper, list("abcdefg"), 5, None) == list("ABCDEFG")
