"""The line-aligned test sets of Wikipedia sentences: ASSET, TurkCorpus and HSplit, which share sources, and PWKP."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial

from simpletext_bench.formats.text import split_lines
from simpletext_bench.importers.base import (
    ImportedDataset,
    Importer,
    ImportOptions,
    TablesBySplit,
)
from simpletext_bench.importers.line_files import LINES_TASK, build_line_tables
from simpletext_bench.scoring.lines import read_parallel_texts
from simpletext_bench.tasks.config import BLANK_AS_IS

_ASSET_FILES = {
    "asset.test.orig": "673ceb2672a37168a52040d75e16f9ffd1e3777b9f68e19207f2adf6542723f1",
    "asset.test.simp.0": "66f36029d0c732eb92886021faefe531c6cfd0a32bdbe7ae4aa97fd45bd1b046",
    "asset.test.simp.1": "d323ceb364abbe84c79b14b028aa1ff563cd94955fbab19049612548dbb0f83f",
    "asset.test.simp.2": "786b55f8425ce4a993e98be5e2bea9ef87bf536b96dc13f7a57c4733fdb63e06",
    "asset.test.simp.3": "e211c9e2ede1dfe315097132dbe4feda76b309bdc636a5394cb5d2664ba5bf52",
    "asset.test.simp.4": "37be9cf0592c0f68d87848dc9c442fe62f344518c1993896c00788bf943b755d",
    "asset.test.simp.5": "8485210573a3bd76116de8e978b227677c6c207111a4938729397c4e603dfa46",
    "asset.test.simp.6": "f0cb3ab823d23203ea044f81bd7e67cc823db0632095e43b78a54a9891a0b0a8",
    "asset.test.simp.7": "35cbb8b9964252a1470607634f19ad946c6bc2951b3e500eedd826baf12bd3c8",
    "asset.test.simp.8": "047b6419590b88f93b435d3177bba1883dc9c0dc178676e48470b408236446f4",
    "asset.test.simp.9": "3f5745e4f2743563b88ea4284ec35fa4ddb68d62de80b63ffb87751b998fe6b8",
    "asset.valid.orig": "83dca90b5c53365a9c4a70222aed129c6df3c3f6b5da82ee94312e179b93fff1",
    "asset.valid.simp.0": "27b0c4a40c91b875c82a8ed76ff7cf0476b03a3a6998a2e3ef6e18000efda624",
    "asset.valid.simp.1": "5043e9db5934c3d538b91f56d23466177813896da10f153d2b16c0c415ac5e84",
    "asset.valid.simp.2": "578dd487cf03f6f66bb4acd2c44b464c3ac9fb42dc64b8e6afd391778ebc7ea7",
    "asset.valid.simp.3": "4ab95ba6f7a60adde2f57201c0b749384ce64c97f8378fb0ab185367709a8386",
    "asset.valid.simp.4": "f6f1d4bf9f87b532b37d7f5700ec384f817dba10247c91df629e1f6eee6c3aa9",
    "asset.valid.simp.5": "182114cfbb2960358b0e2d71737ead9a2abb0c27d3f65281335f079ae4447e3b",
    "asset.valid.simp.6": "aba27b505dad048982e902a04c4ffc5ab9e926b38d2383920aea798fd42de376",
    "asset.valid.simp.7": "73d7983107eca6b98a9aec62ea75ea8d5adf313755b7e105608f212dead124cd",
    "asset.valid.simp.8": "58f8e1109d87a4e3c5403705b8782750bb849cb8389a698156e00ca6512dd5c4",
    "asset.valid.simp.9": "35a861e174ce5458fdcd1866e49aa84297fcb6b51fd98d6633b71932a646832e",
}
_TURKCORPUS_FILES = {
    "test.truecase.detok.orig": "b5a794c4099ee24c8412d30bd2336fe8d587e571b0f38c0c923ddf8641ae6c2e",
    "test.truecase.detok.simp.0": "2e8f64bf4f5a58c5d7a473bbc1b36ae2771598acff767e7d6815391a1608382e",
    "test.truecase.detok.simp.1": "c683727c987fc48955d81f207837772b913cd487c17cb9337ccb181454cb543f",
    "test.truecase.detok.simp.2": "7490b54a5736d8a742c873019f7c36b5425bc74b36fc2545fdea3ead49dfd3fd",
    "test.truecase.detok.simp.3": "cd7ff9305517282f0555abc722bacbb85c6b0c5bf87a2adb0b1a79af79fd86c3",
    "test.truecase.detok.simp.4": "b57581698db1982d8014bcda2a27e60ac06260384f531dfc91541d0ee01b7279",
    "test.truecase.detok.simp.5": "35bb41fb38ffc3cd155050e63557b55b580e59b5492bd1fcd319ade3b57b5854",
    "test.truecase.detok.simp.6": "4b786e3df6f062af311f2b935311f5d083010d878285688072999ec90c1144db",
    "test.truecase.detok.simp.7": "7e110fc10f9aee696fea42c091840561d2b147dd18056ee826363d661befe1d8",
}
_PWKP_FILES = {
    "pwkp.test.orig": "1328b9654d46c816b930da0d34a013e24ec701b388d3448993412b1540c713ec",
    "pwkp.test.simp": "13aad7d77ae7444f22a6c201688731e9f20c7e9a689387d17e3608b24c588eb9",
    "pwkp.valid.orig": "9f099a27d6f2ffd5a90986a11f3afb572e802fb0424bde5796802e4fc34144fe",
    "pwkp.valid.simp": "d154d557a4389bd2b6eb3db621a2231e164b16978384710c7c7bec12538558ae",
}
_HSPLIT_FILES = {
    "hsplit.tok.1": "f9f7305f93d384580e39661d776e1cc2a57ab696583ab1a6c00185cdf12c4de2",
    "hsplit.tok.2": "43ce59aa9fd732abd8b7daafd3228c4562bab276bee269a29441a55604e3cc0c",
    "hsplit.tok.3": "a475e7c82c5e38e0db9a7e817a428c2b7c7bb73d0bcabe7cae31c0c7a87b246f",
    "hsplit.tok.4": "41f6d294a8cca8421f09d791ad202c9e71c0fdf2b67b7c2aa1312ca3b44db17b",
    "hsplit.tok.src": "a61bdc1779e4b63fede9edb6cf7325631d2676340835ea807a25b60b5a71c9d6",
}
_EASSE_REPOSITORY = "feralvam/easse"
_EASSE_COMMIT = "6a4352ec299ed03fda8ee45445ca43d9c7673e89"
_EASSE_DATA_DIRECTORY = "easse/resources/data/test_sets"
_EASSE_LICENCE = "See the authors' terms; EASSE's repository is under GPL-3.0"


def _convert_files(
    names_by_split: Mapping[str, tuple[str, str]],
    files: Mapping[str, bytes],
    options: ImportOptions,
    notes: Sequence[str] = (),
) -> ImportedDataset:
    """Convert line files. `names_by_split` has the name of each source file, and a glob pattern for its references."""
    lines = {name: split_lines(content.decode()) for name, content in files.items()}
    splits: TablesBySplit = {}
    for split, (source_name, reference_pattern) in names_by_split.items():
        references = [texts for name, texts in lines.items() if fnmatchcase(name, reference_pattern)]
        splits[LINES_TASK, split] = build_line_tables(read_parallel_texts(lines[source_name], references))
    return ImportedDataset(splits, ["Ids are line numbers, from 1. There is no training split.", *notes])


ASSET = Importer(
    name="asset",
    title="ASSET",
    credit=(
        "Alva-Manchego, Martin, Bordes, Scarton, Sagot and Specia (2020). ASSET: A Dataset for Tuning and Evaluation "
        "of Sentence Simplification Models with Multiple Rewriting Transformations."
    ),
    licence="CC BY-NC 4.0",
    repository="facebookresearch/asset",
    commit="9d659040d0d8942dbc4cd65cf357563b43fd9ab4",
    sha256={f"dataset/{name}": sha256 for name, sha256 in _ASSET_FILES.items()},
    convert=partial(
        _convert_files,
        {"dev": ("asset.valid.orig", "asset.valid.simp.*"), "test": ("asset.test.orig", "asset.test.simp.*")},
    ),
    tasks=[LINES_TASK],
    blank_outputs=BLANK_AS_IS,
)

TURKCORPUS = Importer(
    name="turkcorpus",
    title="TurkCorpus",
    credit=(
        "Xu, Napoles, Pavlick, Chen and Callison-Burch (2016). Optimizing Statistical Machine Translation for Text "
        "Simplification. The test set, with capitals and ordinary spacing, as EASSE keeps it."
    ),
    licence=_EASSE_LICENCE,
    repository=_EASSE_REPOSITORY,
    commit=_EASSE_COMMIT,
    sha256={f"{_EASSE_DATA_DIRECTORY}/turkcorpus/{name}": digest for name, digest in _TURKCORPUS_FILES.items()},
    convert=partial(_convert_files, {"test": ("test.truecase.detok.orig", "test.truecase.detok.simp.*")}),
    tasks=[LINES_TASK],
    blank_outputs=BLANK_AS_IS,
)

PWKP = Importer(
    name="pwkp",
    title="PWKP",
    credit=(
        "Zhu and others (2010). A Monolingual Tree-based Translation Model for Sentence Simplification. The "
        "development set is from WikiSmall, by Zhang and Lapata (2017). Both as EASSE keeps them."
    ),
    licence=_EASSE_LICENCE,
    repository=_EASSE_REPOSITORY,
    commit=_EASSE_COMMIT,
    sha256={f"{_EASSE_DATA_DIRECTORY}/pwkp/{name}": digest for name, digest in _PWKP_FILES.items()},
    convert=partial(
        _convert_files,
        {"dev": ("pwkp.valid.orig", "pwkp.valid.simp"), "test": ("pwkp.test.orig", "pwkp.test.simp")},
        notes=["The texts are tokenised, with -LRB- and -RRB- for brackets. They are unchanged, as in EASSE."],
    ),
    tasks=[LINES_TASK],
    blank_outputs=BLANK_AS_IS,
)

# The authors' repository, eliorsulem/HSplit-corpus, has the same four reference files, but not the sources.
HSPLIT = Importer(
    name="hsplit",
    title="HSplit",
    credit=(
        "Sulem, Abend and Rappoport (2018). BLEU is Not Suitable for the Evaluation of Text Simplification. With the "
        "sources of Xu and others (2016), as EASSE keeps them."
    ),
    licence="CC BY-SA 3.0",
    repository=_EASSE_REPOSITORY,
    commit=_EASSE_COMMIT,
    sha256={f"{_EASSE_DATA_DIRECTORY}/hsplit/{name}": digest for name, digest in _HSPLIT_FILES.items()},
    convert=partial(
        _convert_files,
        {"test": ("hsplit.tok.src", "hsplit.tok.[1-4]")},
        notes=[
            "The texts are tokenised. The sources are in lower case, and the references have capitals and Moses "
            "escapes such as &apos;. They are unchanged, as in EASSE, whose BLEU needs `lowercase=True`."
        ],
    ),
    tasks=[LINES_TASK],
    blank_outputs=BLANK_AS_IS,
)
