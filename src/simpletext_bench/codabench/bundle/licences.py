"""Licence files for a bundle's libraries and models. Codabench stores each part separately, so each has its own."""

import re
from collections.abc import Iterable, Iterator
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import NamedTuple

from simpletext_bench.codabench.bundle.package import read_package_licence
from simpletext_bench.codabench.bundle.wheels import is_licence_file
from simpletext_bench.filesystem import FileContents
from simpletext_bench.version import __version__

LICENCE_INDEX_FILE = "LICENCES.md"
# Many wheels name a licence without including its text. These files are named by SPDX identifier.
_LICENCE_TEXT_DIRECTORY = Path(__file__).with_name("licence_texts")
_MODEL_DIRECTORY = re.compile(r"models/(?P<name>[^/]+)-(?P<revision>[0-9a-f]{12})-\w+(?=/)")
_MODEL_LICENCES = {  # from the model cards
    "sentence-transformers/all-mpnet-base-v2": "Apache-2.0",
    "distilbert/distilbert-base-uncased": "Apache-2.0",
    "google-bert/bert-base-multilingual-cased": "Apache-2.0",
    "cross-encoder/nli-MiniLM2-L6-H768": "Apache-2.0",
    "FacebookAI/roberta-base": "MIT",
    "FacebookAI/roberta-large": "MIT",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "MIT",
}
_DATA_NOTES = {
    "wordfreq": "Its word lists are under CC BY-SA 4.0, https://creativecommons.org/licenses/by-sa/4.0/legalcode; "
    "its METADATA credits their sources.",
    "pyphen": "Each hyphenation dictionary has its own terms, in the README beside it.",
    "textstat-rs": "Its `licenses` directory has the notices of CMUdict and of two hyphenation dictionaries.",
}


class LicensedComponent(NamedTuple):
    """A library or a model that a bundle redistributes."""

    name: str
    version: str
    licence: str  # empty if unknown
    copyright_holder: str
    licence_files: list[str]  # the paths of the component's own licence files
    note: str = ""


# Data that a library contains without its notice.
_EMBEDDED_COMPONENTS = {
    "textstat-rs": [
        LicensedComponent(
            "textstat", "0.7.13", "MIT", "2016 Shivam Bansal", [], "textstat-rs contains its list of easy words."
        )
    ],
}


def build_program_licence_files(files: FileContents) -> FileContents:
    """Return the licence index and missing licence texts for this package and the unpacked wheels in `files`."""
    licence_path = "licences/simpletext-bench.txt"
    package = LicensedComponent("simpletext-bench", __version__, "MIT", "", [licence_path])
    return {licence_path: read_package_licence().encode()} | build_licence_files([package, *_find_wheels(files)])


def build_model_licence_files(files: FileContents) -> FileContents:
    """Return the licence index and licence texts for the models in `files`, or no files if there are no models."""
    models = list(_find_models(files))
    return build_licence_files(models) if models else {}


def list_unknown_licence_warnings(files: FileContents) -> list[str]:
    return [
        f"The bundle contains the model {model.name}, whose licence is unknown to this package. "
        "Read its model card before you upload it."
        for model in _find_models(files)
        if not model.licence
    ]


def _find_wheels(files: FileContents) -> Iterator[LicensedComponent]:
    paths = sorted(files)
    for metadata_path in (path for path in paths if path.endswith(".dist-info/METADATA")):
        metadata = BytesHeaderParser().parsebytes(files[metadata_path])
        name = str(metadata["Name"]).lower()
        dist_info = metadata_path.removesuffix("/METADATA")
        package_directory = dist_info.rsplit("-", 2)[0]  # without "-VERSION.dist-info"
        classifiers = [line for line in metadata.get_all("Classifier", []) if line.startswith("License ::")]
        licence_text = (
            metadata["License-Expression"] or metadata["License"] or " ".join(classifiers).rpartition("::")[2]
        )
        licence = str(licence_text).strip().partition("\n")[0].replace("Apache Software License", "Apache-2.0")
        licence = licence or f"see {metadata_path}"
        licence_files = [
            path for path in paths if path.startswith((dist_info, f"{package_directory}/")) and is_licence_file(path)
        ]
        author = str(metadata["Author"] or metadata["Author-email"] or f"the authors of {name}")
        yield LicensedComponent(name, metadata["Version"], licence, author, licence_files, _DATA_NOTES.get(name, ""))
        yield from _EMBEDDED_COMPONENTS.get(name, [])


def _find_models(files: FileContents) -> Iterator[LicensedComponent]:
    models = {(match["name"], match["revision"]) for path in files if (match := _MODEL_DIRECTORY.search(path))}
    for directory_name, revision in sorted(models):
        name = directory_name.replace("--", "/", 1)
        note = f"From https://huggingface.co/{name}, converted to ONNX; unused layers are removed."
        yield LicensedComponent(name, revision, _MODEL_LICENCES.get(name, ""), f"the authors of {name}", [], note)


def build_licence_files(components: Iterable[LicensedComponent]) -> FileContents:
    """Return the licence index, with a section for each of `components`, and the standard texts that it lists."""
    files: FileContents = {}
    paragraphs = ["# Licences"]
    for component in components:
        standard_texts = _build_standard_texts(component)
        files |= standard_texts
        paragraphs += [
            f"## {component.name} {component.version}",
            f"Licence: {component.licence or 'see its model card'}. {component.note}".strip(),
            "\n".join(f"- {path}" for path in [*component.licence_files, *standard_texts]),
        ]
    return files | {LICENCE_INDEX_FILE: ("\n\n".join(filter(None, paragraphs)) + "\n").encode()}


def _build_standard_texts(component: LicensedComponent) -> FileContents:
    """Return the text of each licence that `component` names. The MIT text needs its copyright holder filled in."""
    texts = {
        f"licences/{path.name}": path.read_bytes()
        for path in sorted(_LICENCE_TEXT_DIRECTORY.glob("*.txt"))
        if re.search(rf"\b{path.stem}", component.licence)
    }
    if "MIT" in component.licence and not component.licence_files:
        terms = "".join(read_package_licence().partition("Permission is hereby granted")[1:])
        name = component.name.rpartition("/")[2]
        texts[f"licences/{name}.txt"] = f"MIT License\n\nCopyright (c) {component.copyright_holder}\n\n{terms}".encode()
    return texts
