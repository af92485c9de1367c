import threading

import pytest

from simpletext_bench.baselines import chat_endpoint
from simpletext_bench.errors import InputError
from tests.baselines.helpers import API_KEY, SENTENCES, TEXTS, build_completion, predict_texts, respond_in_upper_case
from tests.helpers import read_json, run_cli, write_json


def test_endpoint_receives_api_key_that_is_never_printed(server, tmp_path):
    data = ["--task", "simplification", "--sources", write_json(tmp_path / "sources.json", SENTENCES)]
    run = tmp_path / "run.json"
    result = run_cli("baseline", "llm", *data, "--endpoint", server.url, "--model", "mine", "-o", run)
    assert [(row["sent_id"], row["prediction"]) for row in read_json(run)] == list(enumerate(map(str.upper, TEXTS)))
    assert server.requests == [("/v1/chat/completions", f"Bearer {API_KEY}", "mine")] * 3
    assert API_KEY not in result.output + run.read_text()


def test_endpoint_receives_no_key_from_other_variables(server, monkeypatch):
    monkeypatch.delenv(chat_endpoint.API_KEY_VARIABLE)
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)
    predict_texts(endpoint=f"{server.url}/chat/completions/")
    assert {request[:2] for request in server.requests} == {("/v1/chat/completions", None)}


def test_endpoint_retries_with_backoff_and_honours_retry_after(server):
    server.queued_responses = [(408, "", {}), None, (503, "", {}), (429, "", {"Retry-After": "17"})]
    assert predict_texts(endpoint=server.url, level="document") == [" ".join(TEXTS).upper()]
    assert server.sleep_durations == [1, 2, 4, 17]


@pytest.mark.parametrize("name", ["llm", "nlpalma"])
@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (build_completion("The inhaler did", "length"), None),
        (build_completion("The inhaler did", "content_filter"), None),
        (build_completion("It helps. It helps. It helps.", "repetition"), None),
        (build_completion("The inhaler did", "insufficient_system_resource"), None),
        (build_completion("It helps.", "eos_token"), "It helps."),
        (build_completion("It helps.", None), "It helps."),
        (build_completion("<|channel>thought\nHm.\n<channel|>It helps."), "It helps."),
        (build_completion("<|channel>thought\nThe user wants"), None),
        (build_completion("<seed:think>Hm.</seed:think>It helps."), "It helps."),
        ((400, {"error": {"type": "exceed_context_size_error"}}, {}), None),
        (build_completion("<think>The user wants"), None),
        (build_completion("<THINKING>Hm.</THINKING> It helps."), "It helps."),
        (build_completion("Hm.</think>It helps.<think>Or not"), "It helps."),
        (build_completion("[THINK]Hm.[/THINK]It helps."), "It helps."),
        (build_completion("<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>It helps."), "It helps."),
        (
            build_completion([{"type": "thinking", "text": "Hm."}, {"type": "text", "text": "It "}, "helps."]),
            "It helps.",
        ),
        ((200, {"choices": [{"message": {"reasoning_content": "Hm."}}]}, {}), None),
        ((400, {"error": {"code": "context_length_exceeded"}}, {}), None),
        ((400, "The prompt on temperature is too long.", {}), None),
        ((413, "", {}), None),
    ],
)
def test_endpoint_discards_incomplete_responses_and_skips_rejected_prompts(server, caplog, name, response, expected):
    server.respond = lambda prompt: response if TEXTS[0] in prompt else build_completion("Plain.")
    assert predict_texts(name=name, endpoint=server.url) == [expected or TEXTS[0], "Plain.", "Plain."]
    assert ("Left 1 text unchanged" in caplog.text) == (expected is None)
    assert all("Left 1 text unchanged" in message for message in caplog.messages)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (500, "Context size has been exceeded."),
        (500, "The request took too long."),
        (429, "You have reached the maximum number of tokens per minute."),
    ],
)
def test_endpoint_does_not_treat_transient_error_as_overlong_prompt(server, status, message):
    server.respond = lambda prompt: (status, {"error": {"message": message, "type": "server_error"}}, {})
    with pytest.raises(InputError, match="reduce `batch_size=`"):
        predict_texts(endpoint=server.url, retries=0)
    server.respond = respond_in_upper_case
    assert predict_texts(endpoint=server.url) == [text.upper() for text in TEXTS]


def test_endpoint_skips_overlong_prompt_with_status_500(server):
    rejection = (500, {"error": {"type": "exceed_context_size_error"}}, {})
    server.respond = lambda prompt: rejection if TEXTS[0] in prompt else build_completion("Plain.")
    assert predict_texts(endpoint=server.url, retries=0) == [TEXTS[0], "Plain.", "Plain."]


def test_endpoint_omits_temperature_after_rejection(server, caplog):
    rejection = 400, {"error": {"message": "Unsupported value", "param": "temperature"}}, {}
    server.respond = lambda prompt: rejection if "temperature" in server.bodies[-1] else respond_in_upper_case(prompt)
    assert predict_texts(endpoint=server.url, batch_size=1) == list(map(str.upper, TEXTS))
    assert ["temperature" in body for body in server.bodies] == [True, False, False, False]
    assert caplog.text.count("rejects the temperature") == 1


def test_endpoint_times_out_without_response(server):
    test_finished = threading.Event()
    server.respond = lambda _: test_finished.wait(5) and None
    with pytest.raises(InputError, match=r"After 2 attempts.*ReadTimeout"):
        predict_texts(endpoint=server.url, level="document", timeout=0.1, retries=1)
    test_finished.set()


def test_endpoint_run_resumes_after_server_error(server):
    server.queued_responses = [build_completion("Breathing was easier."), (503, "", {})]
    with pytest.raises(InputError, match="503"):
        predict_texts(endpoint=server.url, batch_size=1, retries=0)
    assert predict_texts(endpoint=server.url) == ["Breathing was easier.", *map(str.upper, TEXTS[1:])]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, f"Wrong key {API_KEY[:8]}***", {}), chat_endpoint.API_KEY_VARIABLE),
        ((404, f"No such model for {API_KEY}", {}), "No such model"),
        ((307, "", {"Location": "/elsewhere"}), "307"),
        ((200, "<html>", {}), "Expected a chat completion"),
        ((200, {"choices": []}, {}), "Expected a chat completion"),
    ],
)
def test_endpoint_reports_permanent_error_without_retry_or_key(server, response, message):
    server.respond = lambda _: response
    with pytest.raises(InputError, match=message) as exception_info:
        predict_texts(endpoint=server.url, level="document")
    assert API_KEY[:8] not in str(exception_info.value)
    assert len(server.requests) == 1


def test_endpoint_receives_no_request_for_invalid_options(server, tmp_path, monkeypatch):
    (tmp_path / "words.csv").write_text("word,meaning\na,b\n")
    for options, message in [
        ({"endpoint": server.url.removeprefix("http://")}, "`endpoint=`"),
        ({"endpoint": ""}, "`endpoint=`"),
        ({"batch_size": 0}, "batch_size"),
        ({"timeout": float("nan")}, "timeout"),
        ({"retries": -1}, "retries"),
        ({"glossary": str(tmp_path / "words.csv")}, "words.csv"),
        ({"glossary": str(tmp_path / "missing.csv")}, "missing.csv"),
    ]:
        with pytest.raises(InputError, match=message):
            predict_texts(**{"endpoint": server.url} | options)
    monkeypatch.setenv(chat_endpoint.API_KEY_VARIABLE, f"{API_KEY}\nmore")
    with pytest.raises(InputError, match="printable"):
        predict_texts(endpoint=server.url)
    assert not server.requests
