"""Sources and a mock chat endpoint for the tests of the baselines that use a language model."""

import json
from http.server import BaseHTTPRequestHandler

import simpletext_bench

API_KEY = "made-up-key-123"
TEXTS = ["Dyspnoea was less frequent with the inhaler.", "The odds ratio was 0.4.", "We found two trials."]
SENTENCES = [{"pair_id": "D", "para_id": 0, "sent_id": index, "complex": text} for index, text in enumerate(TEXTS)]
DOCUMENT = [{"pair_id": "D", "complex": " ".join(TEXTS)}]


def build_completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}, {}


def respond_in_upper_case(prompt):
    return build_completion(prompt.split("\n\n")[-2].partition(": ")[2].upper())


class ChatRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body["model"]))
        self.server.bodies.append(body)
        self.server.prompts.append(prompt := body["messages"][0]["content"])
        queue = self.server.queued_responses
        if response := queue.pop(0) if queue else self.server.respond(prompt):
            status, content, headers = response
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    def log_message(self, *_):
        pass


def predict_texts(sources=SENTENCES, name="llm", **options):
    collection = simpletext_bench.load_collection(task="simplification", sources=sources)
    run = simpletext_bench.baseline(name, collection, **options)
    assert not simpletext_bench.validate(run, collection).warnings
    return [row["prediction"] for row in run]
