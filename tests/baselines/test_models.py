import pytest

from simpletext_bench.baselines import models
from simpletext_bench.baselines.local_model import create_local_model
from simpletext_bench.baselines.lsbert.pipeline import get_language_defaults
from simpletext_bench.baselines.models import DEVICE_OPTION, get_device, use_device
from simpletext_bench.baselines.prompts import Prompt
from simpletext_bench.baselines.registry import list_baselines
from simpletext_bench.metrics import contradictions
from simpletext_bench.metrics.neural import devices, hub


def test_default_models_have_pinned_revisions():
    default_values = {str(option.default) for baseline in list_baselines() for option in baseline.options}
    default_values |= {
        name
        for language in map(get_language_defaults, ["en", "es"])
        for name in (language.model, language.complexity_model)
    }
    pinned_models = models.MODEL_REVISIONS.keys() | {
        model.name for model in contradictions.MODELS.values() if model.revision
    }
    assert {name for name in default_values if "/" in name} - pinned_models == {"Qwen/Qwen3-4B-Instruct-2507"}


@pytest.mark.full
def test_download_notice_reports_size_and_suggests_small_model(monkeypatch, caplog):
    import transformers

    def interrupt_download(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(hub, "fetch_download_size", lambda *_: 8_040_000_000)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", interrupt_download)
    with pytest.raises(KeyboardInterrupt):
        create_local_model("ours/large")([Prompt("Hello", 5)])
    assert 'ours/large, 8.0 GB. For a small model, use `model="HuggingFaceTB/' in caplog.text


@pytest.mark.full
def test_fetch_download_size_returns_size_of_weights():
    assert hub.fetch_download_size("sentence-transformers/all-MiniLM-L6-v2", "main") == 90_868_376


def test_device_option_is_declared_by_every_baseline_with_model():
    for baseline in list_baselines():
        assert (DEVICE_OPTION in baseline.options) == any(option.name == "model" for option in baseline.options)


def test_use_device_applies_only_within_block(monkeypatch):
    monkeypatch.setattr(devices, "find_gpu_type", lambda: "cuda")
    with use_device("cpu"):
        assert get_device() == "cpu"
    assert get_device() == "cuda"
