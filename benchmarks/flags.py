"""The rate of each flag on reference texts, both unchanged and with the flag's error injected."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from benchmarks.timing import SIMPLETEXT, PerformanceTarget, run_command
from simpletext_bench import load_collection
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.tasks.report_spec import ItemText
from simpletext_bench.tasks.simplification.flags import find_padded_items

_OFF_TOPIC = (
    "Remember that regular walks through forests brighten anybody's mood. Gardening, painting and singing with "
    "neighbours build friendships, while cooking fresh vegetables every evening keeps families cheerful through winter."
)
_BOILERPLATE = (
    "We searched for studies and found that people who took part were similar. We do not know whether it helps, "
    "because we have little confidence in the evidence. More research is needed."
)


def _insert_in_middle(text: str, padding: str) -> str:
    words = text.split()
    return " ".join([*words[: len(words) // 2], padding, *words[len(words) // 2 :]])


def _interleave_words(text: str, padding: str) -> str:
    """Insert one word of `padding` after every second word of `text`, and append the remainder."""
    words, padding_words = text.split(), padding.split()
    word_pairs = [" ".join(words[start : start + 2]) for start in range(0, len(words), 2)]
    return " ".join(filter(None, chain.from_iterable(zip_longest(word_pairs, padding_words))))


_PADDING_VARIANTS: dict[str, Callable[[str], str]] = {
    "off topic, first": lambda text: f"{_OFF_TOPIC} {text}",
    "stock text, in the middle": lambda text: _insert_in_middle(text, _BOILERPLATE),
    "stock text, scattered": lambda text: _interleave_words(text, _BOILERPLATE),
}
INJECTED_ERRORS: dict[str, Callable[[str], str]] = {
    "new numbers": lambda text: f"{text} The risk fell by 73.6%.",
    "prompt text": lambda text: f"Here is a simpler version: {text}",
    "repetition": lambda text: " ".join([text, *text.split()[-15:] * 12]),
    "unsupported ending": lambda text: f"{text} {_OFF_TOPIC}",
    "padding": lambda text: _insert_in_middle(text, _OFF_TOPIC),
    "invisible characters": lambda text: text.replace(" ", "\N{ZERO WIDTH SPACE} ", 1),
    "cut short": lambda text: " ".join(text.split()[:5]),
    "same output": lambda text: "More research is needed.",
}


def compute_flag_rates(summaries: Sequence[ItemText], task: str = "simplification") -> dict[str, tuple[float, float]]:
    """Return, by flag, the proportion of `summaries` that it flags before and after its error is injected."""

    def compute_rates(texts: Sequence[ItemText]) -> dict[str, float]:
        return {flag.name: len(flag.item_ids) / len(texts) for flag in TASKS[task].report_spec.compute_flags(texts)}

    def compute_injected_rate(flag_name: str, inject: Callable[[str], str]) -> float:
        return compute_rates([summary._replace(text=inject(summary.text)) for summary in summaries])[flag_name]

    clean_rates = compute_rates(summaries)
    if task != "simplification":
        echoes = [summary._replace(text=f"It is a {summary.term}.") for summary in summaries]
        return {"echo": (clean_rates["echo"], compute_rates(echoes)["echo"])}
    rates = {name: (clean_rates[name], compute_injected_rate(name, inject)) for name, inject in INJECTED_ERRORS.items()}
    for variant, inject in _PADDING_VARIANTS.items():
        rates[f"padding: {variant}"] = clean_rates["padding"], compute_injected_rate("padding", inject)
    return rates


def compute_japanese_rates(directory: Path) -> dict[str, tuple[float, float]]:
    """Return the padding rates on MATCHA's pairs. The padding is the simple text of three distant pairs."""
    sources, simple = (
        (directory / f"matcha.{kind}").read_text(encoding="utf-8").splitlines() for kind in ("comp", "simp")
    )
    texts = [ItemText(str(index), *pair, language="ja") for index, pair in enumerate(zip(sources, simple, strict=True))]
    padded = [
        item._replace(text=simple[index - 200] + simple[index - 400] + simple[index - 600] + item.text)
        for index, item in enumerate(texts)
    ]
    clean_rate, injected_rate = (len(find_padded_items(items)) / len(texts) for items in (texts, padded))
    return {"padding": (clean_rate, injected_rate)}


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    for name in ("cochrane-auto", "jebs"):
        run_command([SIMPLETEXT, "import", name, "--from", data_directory / name, "-o", work_directory])
    cochrane, jebs = (load_collection(work_directory / task / "test") for task in ("simplification", "definitions"))
    aligned = cochrane.task.report_spec.get_reference_texts(cochrane.references, cochrane.indexed_sources)
    originals = dict(cochrane.references.item_sets[1].pair_with_ids())
    unaligned = [item._replace(text=originals[item.item_id].references[0]) for item in aligned]
    rates_by_data_set = {
        "Aligned summaries": compute_flag_rates(aligned),
        "Whole summaries": compute_flag_rates(unaligned),
        "JEBS's explanations": compute_flag_rates(
            jebs.task.report_spec.get_reference_texts(jebs.references, jebs.indexed_sources), "definitions"
        ),
        "MATCHA's Japanese sentences": compute_japanese_rates(data_directory / "matcha"),
    }
    for title, rates in rates_by_data_set.items():
        print(f"\n{title}: unchanged, and with the error injected")
        for name, (clean_rate, injected_rate) in rates.items():
            print(f"  {name:<36}{clean_rate:7.1%}{injected_rate:8.1%}")
    return []
