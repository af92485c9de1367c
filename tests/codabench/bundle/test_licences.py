import re

import pytest

from simpletext_bench.codabench.bundle import wheels
from simpletext_bench.codabench.bundle.licences import (
    build_model_licence_files,
    build_program_licence_files,
    list_unknown_licence_warnings,
)
from simpletext_bench.datasets.collection import forbids_derivatives
from tests.helpers import edit_yaml, run_cli


@pytest.mark.full
def test_every_pinned_library_ships_with_its_licence():
    libraries = re.findall(r"^([\w-]+)==", wheels._PINS_PATH.read_text(), re.M)
    files = wheels.unpack_pinned_wheels({library: [] for library in libraries} | {"pyphen": ["*/hyph_es.dic"]})
    files |= build_program_licence_files(files)
    _, package_section, *sections = files["LICENCES.md"].decode().split("\n## ")
    assert len(sections) == len(libraries) + 1  # textstat has a section for the easy words in textstat-rs
    for section in [package_section, *sections]:
        texts = b"".join(files[name] for name in re.findall(r"^- (.*)", section, re.M))
        assert re.search(rb"(?i)permission is hereby|terms and conditions|redistribution and use", texts), section
    assert any(name.endswith("README_hyph_es.txt") for name in files)


def test_model_gets_licence_text_or_warning():
    model_files = {"models/FacebookAI--roberta-base-e2da8e2f811d-tokens10/model.onnx": b""}
    assert b"Permission is hereby granted" in build_model_licence_files(model_files)["licences/roberta-base.txt"]
    assert list_unknown_licence_warnings(model_files) == []
    (notice,) = list_unknown_licence_warnings(
        {"reference_data/phase_1/models/a--b-c-0123456789ab-tokens2/model.onnx": b""}
    )
    assert "the model a/b-c," in notice


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        ("CC BY-NC-ND 4.0", True),
        ("cc-by-nd-4.0", True),
        ("Attribution-NonCommercial-NoDerivatives", True),
        ("CC BY-NC-SA 4.0", False),
        ("For research and teaching", False),
    ],
)
def test_forbids_derivatives_recognises_licences(licence, expected):
    assert forbids_derivatives(licence) == expected


def test_no_derivatives_licence_gets_build_notice(organiser):
    edit_yaml(
        organiser.data / "simplification/test/collection.yaml", lambda metadata: metadata.update(licence="CC BY-ND")
    )
    organiser.plan("simplification")
    assert "forbids distributing modified data" in organiser.notices[0]


def test_import_easier_prints_licence_warning_before_output_paths(shared, tmp_path):
    output = run_cli("import", "easier", "--from", shared / "data/easier", "-o", tmp_path).output
    assert output.index("converted and split") < output.index(str(tmp_path))
