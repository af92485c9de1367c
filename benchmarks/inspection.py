"""The inspection page of 5,000 documents and three runs: writing it, and its response times in Chromium."""

import json
import random
import shutil
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.bundles import import_collection
from benchmarks.simplification import read_cochrane_split, simplify_sentence
from benchmarks.timing import SIMPLETEXT, PerformanceTarget, Timing, time_commands, time_interleaved

if TYPE_CHECKING:
    from playwright.sync_api import Page

_DOCUMENT_COUNT, _RUN_COUNT = 5000, 3
_MAX_RESPONSE_SECONDS = 1
# Resolves once the page has rendered its state and the browser has drawn it.
_WAIT_SCRIPT = """async () => {
  const waitForFrame = () => new Promise(requestAnimationFrame);
  while (document.querySelector("main").ariaBusy !== "false") await waitForFrame();
  await waitForFrame();
  await waitForFrame();
}"""


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    page_path = work_directory / "page.html"
    command = [SIMPLETEXT, "inspect", *_write_inputs(data_directory, work_directory), "-o", page_path]
    time_commands(
        f"{_RUN_COUNT} runs over {_DOCUMENT_COUNT:,} documents", {"inspect": command}, max(1, rounds // 9), []
    )
    print(f"  The page has {page_path.stat().st_size / 1e6:.1f} MB.")
    return measure_page(page_path, rounds)


def measure_page(page_path: Path, rounds: int) -> list[PerformanceTarget]:
    """Time each action until its result is drawn. The first search follows the load at once, so nothing is cached."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        actions: dict[str, Callable[[], object]] = {
            "load": lambda: (page.goto("about:blank"), page.goto(page_path.as_uri())),
            "first search": lambda: page.fill("[name=query]", "low-certainty evidence"),
            "search without a match": lambda: page.fill("[name=query]", "the xylophone"),
            "clear the search": lambda: page.fill("[name=query]", ""),
            "sort": lambda: page.select_option("[name=sort]", "b-descending"),
            "filter": lambda: page.select_option("[name=outcome]", "a"),
            "open the n-grams": lambda: page.click("#tabs >> text=Edits"),
        }
        timers = {name: partial(_time_action, page, action) for name, action in actions.items()}
        timings = time_interleaved("In Chromium; the CPU time excludes the browser", timers, rounds)
    return [
        PerformanceTarget(f"inspection page, seconds: {name}", timing.wall_seconds, _MAX_RESPONSE_SECONDS)
        for name, timing in timings.items()
    ]


def _time_action(page: "Page", action: Callable[[], object]) -> Timing:
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    action()
    page.evaluate(_WAIT_SCRIPT)
    return Timing(time.perf_counter() - start_time, time.process_time() - start_cpu_time)


def _write_inputs(data_directory: Path, work_directory: Path) -> list[str | Path]:
    """Write the runs and the collection, and return them as arguments. Random words are dropped from every text."""
    rng = random.Random(0)

    def drop_words(text: str, rate: float = 0.02) -> str:
        return " ".join([word for word in text.split() if rng.random() > rate])

    originals = read_cochrane_split(data_directory, "cochrane_{}_test.csv").values()
    variants = [(" ".join(texts), reference, " ".join(map(simplify_sentence, texts))) for texts, reference in originals]
    documents = {f"doc{index}": texts for index, texts in enumerate(islice(cycle(variants), _DOCUMENT_COUNT))}
    sources = [{"pair_id": pair_id, "complex": drop_words(texts[0])} for pair_id, texts in documents.items()]
    references = [{"pair_id": pair_id, "simple_original": drop_words(texts[1])} for pair_id, texts in documents.items()]
    run_paths = [work_directory / f"run{index}.json" for index in range(_RUN_COUNT)]
    for index, path in enumerate(run_paths):
        rows = [
            {
                "pair_id": pair_id,
                "prediction": drop_words(texts[2], 0.05 + index / 100),
                "run_id": f"team_task1_{index}",
            }
            for pair_id, texts in documents.items()
        ]
        path.write_text(json.dumps(rows))
    return [*run_paths, "--data", import_collection("simplification", sources, references, work_directory)]
