import pytest

from simpletext_bench.metrics.neural.network import Network


@pytest.fixture
def embedded(monkeypatch):
    """The inputs that any model has processed so far."""
    all_inputs, compute_outputs = [], Network.compute_outputs

    def record_inputs(self, inputs, *arguments):
        all_inputs.extend(inputs)
        return compute_outputs(self, inputs, *arguments)

    monkeypatch.setattr(Network, "compute_outputs", record_inputs)
    return all_inputs
