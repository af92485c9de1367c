"""The indexed sources of a classification task."""

from collections.abc import Mapping
from dataclasses import dataclass
from zlib import crc32

from simpletext_bench.tasks.label_data import LabelSources

_MAX_LABELS_WITHOUT_BLOCKS = 20
_BLOCK_COUNT = 1000


@dataclass(frozen=True)
class ClassSources(LabelSources):
    """Sources whose `originals` are the contexts of the texts, such as the question of each answer.

    Resampling needs three statistics per label for each document. With many labels, the documents are therefore merged
    into pseudo-random blocks. These are as independent as the documents are, so intervals and tests remain valid.
    """

    def __post_init__(self) -> None:
        if len(self.labels or ()) <= _MAX_LABELS_WITHOUT_BLOCKS:
            return
        documents = {item_id: self.documents.get(item_id, item_id) for item_id in self.texts}
        if len(set(documents.values())) > _BLOCK_COUNT:
            blocks = {item_id: str(crc32(name.encode()) % _BLOCK_COUNT) for item_id, name in documents.items()}
            object.__setattr__(self, "documents", blocks)


def group_by_context(contexts: Mapping[str, str]) -> dict[str, str]:
    """Return the document of each item in `contexts`: the first id with that context, in any case and white space."""
    first_id_by_key: dict[str, str] = {}
    document_by_context: dict[str, str] = {}
    for item_id, context in contexts.items():
        if context not in document_by_context:
            document_by_context[context] = first_id_by_key.setdefault("".join(context.casefold().split()), item_id)
    return {item_id: document_by_context[context] for item_id, context in contexts.items() if context}
