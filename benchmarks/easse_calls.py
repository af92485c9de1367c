"""A worker for EASSE's interpreter. Each input line is a JSON list of `corpus_sari` arguments to run and time."""

import json
import sys
import time

from easse.sari import corpus_sari

for line in sys.stdin:
    calls = json.loads(line)
    start, cpu_start = time.perf_counter(), time.process_time()
    scores = [corpus_sari(*call) for call in calls]
    print(json.dumps([time.perf_counter() - start, time.process_time() - cpu_start, scores]), flush=True)
