"""Readability formulas, as textstat 0.7.13 computes them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero, select_or_zero
from simpletext_bench.metrics.base import BundleLibraries, Metric, ScoreSpec
from simpletext_bench.metrics.fkgl import compute_flesch_kincaid_grade
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.reading_ease import FleschFormula
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.text.english_lexicon import LEXICON_EXTRA, PRONUNCIATION_DICTIONARY, get_lexicon_libraries
from simpletext_bench.text.hyphenation import get_hyphenation_libraries
from simpletext_bench.text.languages import Language
from simpletext_bench.text.readability_counts import ReadabilityCounts

_TEXTSTAT_VERSION = "0.7.13"
_HYPHENATED_LANGUAGES = ("de", "es")  # those other than English whose formulas count syllables
_ENGLISH_FLESCH_FORMULA = FleschFormula("flesch", 206.835, 1.015, 84.6)
_SZIGRISZT_PAZOS_FORMULA = FleschFormula("szigriszt-pazos", 206.84, 1, 62.3)
# The weights of MS, SL, IW and ES, and the intercept.
_WIENER_COEFFICIENTS = {
    1: (0.1935, 0.1672, 0.1297, -0.0327, -0.875),
    2: (0.2007, 0.1682, 0.1373, 0, -2.779),
    3: (0.2963, 0.1905, 0, 0, -1.1144),
    4: (0.2744, 0.2656, 0, 0, -1.693),
}


def _compute_sentence_length(counts: ReadabilityCounts) -> Array:
    return divide_or_zero(counts.word_count, counts.sentence_count)


def _compute_word_percentage(counts: ReadabilityCounts, selected_word_count: Array) -> Array:
    return divide_or_zero(100 * selected_word_count, counts.word_count)


def _compute_fkgl(counts: ReadabilityCounts) -> Array:
    grade = compute_flesch_kincaid_grade(counts.sentence_count, counts.word_count, counts.syllable_count)
    return select_or_zero(counts.syllable_count > 0, grade)


def _compute_reading_ease(counts: ReadabilityCounts) -> Array:
    ease = _ENGLISH_FLESCH_FORMULA.compute_ease(counts.sentence_count, counts.word_count, counts.syllable_count)
    return select_or_zero(counts.syllable_count > 0, ease)


def _compute_dale_chall(counts: ReadabilityCounts) -> Array:
    hard_percentage = _compute_word_percentage(counts, counts.hard_word_count)
    grade: Array = 0.1579 * hard_percentage + 0.0496 * _compute_sentence_length(counts) + 3.6365 * (hard_percentage > 5)
    return grade


def _compute_coleman_liau(counts: ReadabilityCounts) -> Array:
    index = divide_or_zero(5.8 * counts.letter_count - 29.6 * counts.sentence_count, counts.word_count) - 15.8
    return select_or_zero(counts.word_count > 0, index)


def _compute_smog(counts: ReadabilityCounts) -> Array:
    grade = 1.043 * np.sqrt(30 * divide_or_zero(counts.polysyllable_count, counts.sentence_count)) + 3.1291
    return select_or_zero(counts.sentence_count > 0, grade)


def _compute_ari(counts: ReadabilityCounts) -> Array:
    token_length = divide_or_zero(counts.character_count, counts.token_count)
    return select_or_zero(counts.word_count > 0, 4.71 * token_length + 0.5 * _compute_sentence_length(counts) - 21.43)


def _compute_gunning_fog(counts: ReadabilityCounts) -> Array:
    return 0.4 * (_compute_sentence_length(counts) + _compute_word_percentage(counts, counts.hard_polysyllable_count))


def _compute_lix(counts: ReadabilityCounts) -> Array:
    return _compute_sentence_length(counts) + _compute_word_percentage(counts, counts.long_word_count)


def _compute_wiener(variant: int, counts: ReadabilityCounts) -> Array:
    polysyllable_weight, sentence_weight, long_weight, monosyllable_weight, intercept = _WIENER_COEFFICIENTS[variant]
    grade = (
        polysyllable_weight * _compute_word_percentage(counts, counts.polysyllable_count)
        + sentence_weight * _compute_sentence_length(counts)
        + long_weight * _compute_word_percentage(counts, counts.long_word_count)
        + monosyllable_weight * _compute_word_percentage(counts, counts.monosyllable_count)
        + intercept
    )
    return select_or_zero(counts.word_count > 0, grade)


def _compute_szigriszt_pazos(counts: ReadabilityCounts) -> Array:
    return _SZIGRISZT_PAZOS_FORMULA.compute_ease(counts.sentence_count, counts.word_count, counts.syllable_count)


def _compute_gulpease(counts: ReadabilityCounts) -> Array:
    token_length = divide_or_zero(counts.character_count, counts.token_count)
    index = 89 + 300 * divide_or_zero(counts.sentence_count, counts.word_count) - 10 * token_length
    return select_or_zero(counts.word_count > 0, index)


class ReadabilityFormula(NamedTuple):
    base_code: str | None  # None for a formula that applies to every language
    compute_scores: Callable[[ReadabilityCounts], Array]
    score_spec: ScoreSpec


def _create_difficulty_spec(key: str, title: str, name: str) -> ScoreSpec:
    return ScoreSpec(key, title, f"Mean {name} of the predictions; lower is easier", lower_is_better=True)


def _create_ease_spec(key: str, title: str, name: str) -> ScoreSpec:
    return ScoreSpec(key, title, f"Mean {name} of the predictions; higher is easier", higher_is_better=True)


_FORMULAS = (
    ReadabilityFormula(
        "en", _compute_fkgl, _create_difficulty_spec("textstat_fkgl", "FKGL (textstat)", "Flesch-Kincaid grade level")
    ),
    ReadabilityFormula(
        "en",
        _compute_reading_ease,
        _create_ease_spec("textstat_reading_ease", "Reading ease (textstat)", "Flesch reading ease"),
    ),
    ReadabilityFormula(
        "en", _compute_dale_chall, _create_difficulty_spec("dale_chall", "Dale-Chall", "Dale-Chall score")
    ),
    ReadabilityFormula(
        "en", _compute_coleman_liau, _create_difficulty_spec("coleman_liau", "Coleman-Liau", "Coleman-Liau index")
    ),
    ReadabilityFormula("en", _compute_smog, _create_difficulty_spec("smog", "SMOG", "SMOG grade")),
    ReadabilityFormula("en", _compute_ari, _create_difficulty_spec("ari", "ARI", "automated readability index")),
    ReadabilityFormula(
        "en", _compute_gunning_fog, _create_difficulty_spec("gunning_fog", "Gunning fog", "Gunning fog index")
    ),
    ReadabilityFormula(None, _compute_lix, _create_difficulty_spec("lix", "LIX", "LIX")),
    *(
        ReadabilityFormula(
            "de",
            partial(_compute_wiener, variant),
            _create_difficulty_spec(f"wiener_{variant}", f"Wiener {variant}", f"Wiener Sachtextformel {variant}"),
        )
        for variant in _WIENER_COEFFICIENTS
    ),
    ReadabilityFormula(
        "es", _compute_szigriszt_pazos, _create_ease_spec("szigriszt_pazos", "Szigriszt-Pazos", "Szigriszt-Pazos index")
    ),
    ReadabilityFormula("it", _compute_gulpease, _create_ease_spec("gulpease", "Gulpease", "Gulpease index")),
)


class Readability(Metric[TextItem, str]):
    """The readability formulas of textstat 0.7.13. Each is computed for each prediction, without rounding, and the run
    gets the mean, as in BioLaySumm. `fkgl` and `reading_ease` differ: they pool the corpus, and count words and
    sentences by other rules. Only English needs the extra `readability`, which installs the two word lists.

    | Count | Definition |
    | --- | --- |
    | T, C | The tokens between white space, and their characters |
    | W | Words: tokens without punctuation, so `long-term` and `3.5` are one word each |
    | N | Sentences: the parts between `.`, `!` and `?` that have three or more words; at least 1 |
    | L, K | The letters and digits of the words; the words that have seven or more |
    | Y | Syllables: the vowels of a word's first entry in CMUdict 0.7a, or else pyphen's hyphenation points plus 1 |
    | P, M | The words of three or more syllables; those of one |
    | H, G | The words that are not among Dale and Chall's 2,941 easy ones; those of them that count in P |

    | Key | Language | Formula |
    | --- | --- | --- |
    | `textstat_fkgl` | en | `0.39 W/N + 11.8 Y/W - 15.59`, which may be negative |
    | `textstat_reading_ease` | en | `206.835 - 1.015 W/N - 84.6 Y/W` |
    | `dale_chall` | en | `15.79 H/W + 0.0496 W/N`, plus 3.6365 if `H/W > 0.05` |
    | `coleman_liau` | en | `5.8 L/W - 29.6 N/W - 15.8` |
    | `smog` | en | `1.043 sqrt(30 P/N) + 3.1291` |
    | `ari` | en | `4.71 C/T + 0.5 W/N - 21.43` |
    | `gunning_fog` | en | `0.4 (W/N + 100 G/W)` |
    | `lix` | Any with spaces between words | `W/N + 100 K/W` |
    | `wiener_1` | de | `19.35 P/W + 0.1672 W/N + 12.97 K/W - 3.27 M/W - 0.875` |
    | `wiener_2` | de | `20.07 P/W + 0.1682 W/N + 13.73 K/W - 2.779` |
    | `wiener_3` | de | `29.63 P/W + 0.1905 W/N - 1.1144` |
    | `wiener_4` | de | `27.44 P/W + 0.2656 W/N - 1.693` |
    | `szigriszt_pazos` | es | `206.84 - 62.3 Y/W - W/N` |
    | `gulpease` | it | `89 + 300 N/W - 10 C/T` |

    The formulas ignore meaning, so none can be the primary score.

    - A decimal point ends a sentence. Cochrane abstracts have 23.8 such sentences on average, and 10.8 without their
      statistics, so copying the source gets a better `textstat_fkgl` than deleting the statistics.
    - The version matters, and is in the signature. On those abstracts, textstat 0.7.4 gives a Dale-Chall score that
      is lower by 2.3 to 3.3, and an FKGL that is lower by 1.1.
    - An empty prediction gets 0 for every key, which lowers the means. One without words, such as `...`, gets 3.1291
      for `smog`.
    - Inflections are not removed, so `helped` is a hard word although `help` is easy. With a curly apostrophe,
      `don't` becomes `dont`, which is hard too.
    - Every variety of English uses the American hyphenation patterns. Other languages count syllables only by
      hyphenation, which undercounts.
    """

    name = "readability"
    summary = "Readability formulas of the prediction, as textstat computes them"
    needs_references = False
    is_language_dependent = True
    item_type = TextItem
    score_specs = tuple(formula.score_spec for formula in _FORMULAS)
    extra = LEXICON_EXTRA  # `required_modules` stays empty, because only English needs the extra
    usage_notes = ("The readability formulas ignore meaning, and treat a decimal point as the end of a sentence.",)
    implementation_notes = (
        f"The readability formulas equal those of textstat {_TEXTSTAT_VERSION}, and are means over the predictions.",
    )

    @classmethod
    @override
    def supports_language(cls, language: Language) -> bool:
        return language.has_word_spaces

    @override
    def get_supported_score_specs(self) -> list[ScoreSpec]:
        return [formula.score_spec for formula in _select_formulas(self.items.language)]

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        return [build_mean_statistics(compute_readability_scores(batch.values, self.items.language))]

    @override
    def get_signature(self) -> dict[str, str]:
        dictionary_suffix = f"+{PRONUNCIATION_DICTIONARY}" if self.items.language.base_code == "en" else ""
        return {self.name: f"textstat-{_TEXTSTAT_VERSION}{dictionary_suffix}"}

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        language = self.items.language
        if language.base_code == "en":
            return get_lexicon_libraries()
        return get_hyphenation_libraries(language) if language.base_code in _HYPHENATED_LANGUAGES else {}


def compute_readability_scores(texts: Sequence[str], language: Language) -> dict[str, Array]:
    """Return the scores of each of `texts`, by key, for the formulas that apply to `language`."""
    counts = ReadabilityCounts(texts, language)
    return {formula.score_spec.key: formula.compute_scores(counts) for formula in _select_formulas(language)}


def _select_formulas(language: Language) -> list[ReadabilityFormula]:
    return [formula for formula in _FORMULAS if formula.base_code in (None, language.base_code)]
