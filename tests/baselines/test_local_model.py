import pytest

from simpletext_bench.baselines.local_model import create_local_model
from simpletext_bench.baselines.prompts import Prompt
from simpletext_bench.errors import InputError
from tests.baselines.helpers import DOCUMENT, predict_texts


@pytest.mark.full
def test_local_model_simplifies_and_skips_overlong_text():
    long_source = {"pair_id": "E", "complex": "word " * 5000}
    short_prediction, long_prediction = predict_texts(
        [*DOCUMENT, long_source], model="google/flan-t5-small", level="document"
    )
    assert (
        short_prediction != DOCUMENT[0]["complex"]
        and len(set(short_prediction.split()) & set(DOCUMENT[0]["complex"].split())) > 3
    )
    assert long_prediction == long_source["complex"].strip()


@pytest.mark.full
def test_local_model_applies_token_limit_per_prompt_in_padded_batch():
    language_model = create_local_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    questions = ["What is the capital of France?", "I am planning a long journey. What is the capital of Italy?"]
    prompts = [
        Prompt(questions[0], 40),
        Prompt(questions[1], 12, str),
        Prompt(questions[0], 2, str),
        Prompt(questions[0], 2),
    ]
    france, italy, truncated, discarded = language_model(prompts)
    assert "Paris" in france and "Rome" in italy and "?" not in france and "<" not in france
    assert france.startswith(truncated) and len(truncated.split()) == 2
    assert discarded == ""


@pytest.mark.full
def test_local_model_rejects_encoder_and_empty_directory(tmp_path):
    with pytest.raises(InputError, match="does not generate text"):
        predict_texts(model="sentence-transformers/all-MiniLM-L6-v2")
    with pytest.raises(InputError, match="Could not load"):
        predict_texts(model=str(tmp_path))
