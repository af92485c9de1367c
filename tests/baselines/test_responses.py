import pytest

from simpletext_bench.baselines import responses

SENTENCE = "We trained a convolutional neural network (CNN) to steer the car."


@pytest.mark.parametrize(
    ("on_truncation", "response", "expected"),
    [
        (responses.drop_last_sentence, "It is a drug. It does not", "It is a drug."),
        (responses.drop_last_sentence, "It is a drug that does, e.g. Not", ""),
        (responses.drop_last_entry, "insulin, blood sug", "insulin"),
        (responses.drop_last_entry, "blood", ""),
        (responses.drop_last_line, "1. It helps.\n2. It does", "1. It helps."),
        (responses.drop_last_word, "keep it beca", "keep it"),
    ],
)
def test_truncation_handler_returns_complete_part(on_truncation, response, expected):
    assert on_truncation(response) == expected


def test_strip_reasoning_removes_unclosed_block_opened_by_template():
    assert responses.strip_reasoning(responses.find_open_reasoning_tag("Simplify. <think>\n") + "The user wants.") == ""
    assert responses.find_open_reasoning_tag("Simplify. <think>\n</think>\n") == ""


def test_parse_terms_returns_whole_words_of_sentence():
    response = f'1. **CNN**: a model\n2. "neural network", rain, lorry; steer.\n- cnn\n{SENTENCE}'
    assert responses.parse_terms(SENTENCE, response) == ["cnn", "neural network", "steer"]


@pytest.mark.parametrize(
    ("response", "long_form"),
    [
        ('In this text, "CNN" stands for "convolutional neural network".', "convolutional neural network"),
        ("convolutional neural network (CNN) to steer", "convolutional neural network"),
        ("CNN means a convolutional neural network, which reads images.", "convolutional neural network"),
        ("CNN.com", ""),
        ("the car", ""),
    ],
)
def test_parse_long_form_requires_letters_of_abbreviation(response, long_form):
    assert responses.parse_long_form("CNN", response) == long_form


def test_parse_definition_removes_lead_in_and_later_sentences():
    assert responses.parse_definition("C++", "C++ is a language. It is old.") == "a language"
    assert responses.parse_definition("Pruritus", "Pruritus, or itch, is an urge to scratch.") == "an urge to scratch"
