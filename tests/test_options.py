import math
from pathlib import Path

import pytest

from simpletext_bench.errors import InputError
from simpletext_bench.options import Option, parse_options

DECLARED = [
    Option("truncate", True, ""),
    Option("layer", 10, "", minimum=1),
    Option("proportion", 0.5, "", minimum=0, maximum=1),
    Option("weight", None, "", explicit_type=float, maximum=math.inf),
    Option("delay", 1.0, ""),
    Option("level", "sentence", "", ["sentence", "document"]),
    Option("models", (), ""),
    Option("file", None, ""),
]


def test_parse_options_applies_defaults():
    assert parse_options("m", DECLARED[:2], {}) == {"truncate": True, "layer": 10}


@pytest.mark.parametrize(
    ("name", "raw_value", "expected"),
    [
        ("truncate", "False", False),
        ("truncate", False, False),
        ("layer", "12", 12),
        ("proportion", 1, 1.0),
        ("proportion", "0.25", 0.25),
        ("weight", "inf", math.inf),
        ("weight", None, None),
        ("level", "document", "document"),
        ("models", "a", ("a",)),
        ("models", ["a", "b"], ("a", "b")),
        ("file", Path("terms.csv"), "terms.csv"),
    ],
)
def test_parse_options_converts_to_declared_type(name, raw_value, expected):
    value = parse_options("m", DECLARED, {name: raw_value})[name]
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "raw_value", "message"),
    [
        ("layers", 1, "did you mean layer?"),
        ("truncate", "maybe", 'm: `truncate` must be true or false, got "maybe".'),
        ("layer", 1.5, "an integer of at least 1"),
        ("layer", True, "an integer"),
        ("layer", None, "an integer"),
        ("layer", "0", "at least 1"),
        ("proportion", 2, "a number from 0 to 1"),
        ("delay", "nan", "a number"),
        ("delay", "inf", "a number"),
        ("level", "documents", "did you mean document?"),
        ("file", 3, "must be a string"),
    ],
)
def test_parse_options_rejects_invalid_value(name, raw_value, message):
    with pytest.raises(InputError) as error_info:
        parse_options("m", DECLARED, {name: raw_value})
    assert message in str(error_info.value)
