"""Substitute generation: a masked language model scores every common word as a replacement for the complex word.

There are two prompts. The pair prompt is the sentence followed by a copy with the complex word masked. The conjunction
prompt is the sentence with "word (or MASK)". A word of n subword pieces is scored with n masks.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

from simpletext_bench.baselines.checkpoint import map_with_checkpoint
from simpletext_bench.baselines.lsbert.candidates import CandidateScores
from simpletext_bench.baselines.lsbert.context import WordContext
from simpletext_bench.baselines.models import load_model
from simpletext_bench.errors import InputError

# The positional arguments of a tokenizer call: one list of texts, or two for text pairs.
type PromptBatch = list[list[str]]

_LARGE_MODEL_HINT = 'For a smaller model, use `model="google-bert/bert-base-multilingual-cased"` (0.7 GB).'
_MAX_COMMON_WORDS = 60_000
_CONTEXT_WINDOW = 15  # words on each side
_MAX_TEXT_TOKENS = 250  # in each text of a pair prompt
_PAIR_PROMPT_WEIGHT = 0.4
# Masks are filled independently, which underestimates a word's log probability by about this per additional piece.
_PIECE_BONUS = 2.5
# For words that start with the complex word's first piece, which is probable only because the model copies it.
_COPY_PENALTY = 6.0


@dataclass(frozen=True)
class GenerationConfig:
    model: str
    language: str
    conjunction: str | None  # None disables the conjunction prompt.
    max_pieces: int
    max_candidates: int
    dtype: str


def generate_candidates(
    contexts: Sequence[WordContext], config: GenerationConfig, batch_size: int
) -> list[CandidateScores]:
    """Return the best `config.max_candidates` substitutes for each of `contexts`."""
    generator = _CandidateGenerator(config)
    inputs = [context.crop_to_window(_CONTEXT_WINDOW) for context in contexts]
    return map_with_checkpoint(config.model, generator.generate_batch, inputs, batch_size, asdict(config))


@cache
def list_common_words(language: str) -> list[str]:
    """Return the frequent words of `language` that a dictionary has too: no fragments, typos or foreign words."""
    from simplemma import is_known
    from wordfreq import top_n_list

    frequent_words = top_n_list(language, _MAX_COMMON_WORDS)
    return [word for word in frequent_words if len(word) > 1 and word.isalpha() and is_known(word, language)]


class _CandidateGenerator:
    """A masked language model with the tokenised vocabulary of candidates."""

    def __init__(self, config: GenerationConfig) -> None:
        import torch

        self._config = config
        self._tokenizer, self._model = load_model(
            config.model, "AutoModelForMaskedLM", _LARGE_MODEL_HINT, dtype=config.dtype
        )
        if self._tokenizer.mask_token is None:
            raise InputError(f"The model {config.model} has no mask token. Set `model=` to a masked language model.")
        common_words = list_common_words(config.language)
        tokenized_words = [
            (word, piece_ids)
            for word, piece_ids in zip(common_words, self._tokenize_words(common_words), strict=True)
            if self._tokenizer.unk_token_id not in piece_ids
        ]
        groups = [
            [(word, piece_ids) for word, piece_ids in tokenized_words if len(piece_ids) == piece_count]
            for piece_count in range(1, config.max_pieces + 1)
        ]
        self._words = [word for group in groups for word, _ in group]
        # One [word, piece] tensor per number of pieces. Their rows are in the order of `_words`.
        self._piece_id_groups = [torch.tensor([piece_ids for _, piece_ids in group]) for group in groups if group]
        if not self._words:
            raise InputError(
                f"The model {config.model} encodes no common word within `pieces={config.max_pieces}`. "
                "Increase that limit, or select another `model=`."
            )

    def generate_batch(self, batch: list[WordContext]) -> list[CandidateScores]:
        """Return the best candidates for each context in `batch`, excluding the complex word."""
        import torch

        contexts = list(map(self._sanitize_context, batch))
        with torch.inference_mode():
            scores = self._score_words(contexts)
        max_candidates = self._config.max_candidates
        top_scores, top_indices = scores.topk(min(max_candidates + 1, len(self._words)))
        scores_by_item = []
        for context, item_scores, indices in zip(contexts, top_scores.tolist(), top_indices.tolist(), strict=True):
            candidates = [
                (self._words[index], score)
                for index, score in zip(indices, item_scores, strict=True)
                if self._words[index] != context.word.lower()
            ]
            scores_by_item.append(dict(candidates[:max_candidates]))
        return scores_by_item

    def _score_words(self, contexts: list[WordContext]) -> Any:
        """Return the scores of all words, with the axes [context, word]."""
        import torch

        groups = self._piece_id_groups
        first_piece_ids = torch.cat([piece_ids[:, 0] for piece_ids in groups])
        extra_piece_counts = torch.cat([torch.full([len(piece_ids)], piece_ids.shape[1] - 1) for piece_ids in groups])
        scores = torch.cat([self._score_word_group(contexts, piece_ids) for piece_ids in groups], dim=1)
        if self._config.conjunction:
            # With several masks the pair prompt only copies the complex word, so it scores first pieces alone.
            pair_scores = self._predict_masks(self._build_pair_prompts(contexts, 1))[:, 0, first_piece_ids]
            scores = scores.lerp(pair_scores, _PAIR_PROMPT_WEIGHT)
        complex_words = self._tokenize_words([context.word.lower() for context in contexts])
        complex_first_piece_ids = torch.tensor([piece_ids[:1] or [-1] for piece_ids in complex_words])
        copies_first_piece = first_piece_ids == complex_first_piece_ids
        return scores + extra_piece_counts * (_PIECE_BONUS - _COPY_PENALTY * copies_first_piece)

    def _score_word_group(self, contexts: list[WordContext], piece_ids: Any) -> Any:
        """Return the summed log probabilities of the words in `piece_ids`, with the axes [context, word]."""
        piece_count = piece_ids.shape[1]
        build_prompts = self._build_conjunction_prompts if self._config.conjunction else self._build_pair_prompts
        log_probabilities = self._predict_masks(build_prompts(contexts, piece_count))
        return sum(log_probabilities[:, index, piece_ids[:, index]] for index in range(piece_count))

    def _build_pair_prompts(self, contexts: list[WordContext], mask_count: int) -> PromptBatch:
        masks = self._tokenizer.mask_token * mask_count
        return [
            [context.replace_word(context.word) for context in contexts],
            [context.replace_word(masks) for context in contexts],
        ]

    def _build_conjunction_prompts(self, contexts: list[WordContext], mask_count: int) -> PromptBatch:
        masks = self._tokenizer.mask_token * mask_count
        return [[context.replace_word(f"{context.word} ({self._config.conjunction} {masks})") for context in contexts]]

    def _predict_masks(self, prompts: PromptBatch) -> Any:
        """Return log probabilities with the axes [prompt, mask, piece id]."""
        inputs = self._tokenizer(*prompts, padding=True, return_tensors="pt").to(self._model.device)
        is_mask = inputs["input_ids"] == self._tokenizer.mask_token_id

        # Logits for every position would take gigabytes with a multilingual vocabulary.
        def select_mask_states(_module: Any, _inputs: Any, output: Any) -> None:
            states = output.last_hidden_state
            output.last_hidden_state = states[is_mask].view(len(states), -1, states.shape[-1])

        with self._model.base_model.register_forward_hook(select_mask_states):
            return self._model(**inputs).logits.float().log_softmax(-1).cpu()

    def _tokenize_words(self, words: list[str]) -> list[list[int]]:
        """Return the piece ids that each of `words` has after a space."""
        return list(self._tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"])

    def _sanitize_context(self, context: WordContext) -> WordContext:
        """Replace literal mask tokens in `context`, and halve it until it has at most `_MAX_TEXT_TOKENS` tokens."""
        before, word, after = (text.replace(self._tokenizer.mask_token, "_") for text in context)
        while len(self._tokenizer.tokenize(before + word + after)) > _MAX_TEXT_TOKENS and (before or after):
            before, after = before[len(before) // 2 + 1 :], after[: len(after) // 2]
        return WordContext(before, word, after)
