"""The remote commands on a competition with a plugin."""

import shutil

import pytest

from simpletext_bench.plugin_loading import isolate_plugins, load_plugin
from tests.codabench.plugin_examples import add_plugin, build_metric_source
from tests.codabench.remote.fake_platform import run_scoring_program


@pytest.fixture
def plugin_lab(lab, tmp_path):
    """A live competition whose fake worker has its own copy of the plugin, in worker/."""

    def score_submission(reference_data, submission):
        with isolate_plugins():
            load_plugin(tmp_path / "worker/gap.py")
            return run_scoring_program(reference_data, submission)

    add_plugin(lab.directory, {"gap.py": build_metric_source()})
    shutil.copytree(lab.directory / "plugins", tmp_path / "worker")
    lab.platform.score_submission = score_submission
    lab.upload_competition().set_server_time("2027-03-01")
    return lab


def test_update_detects_changed_plugin_and_rescore_uses_copy_in_bundle(plugin_lab, tmp_path):
    lab, plugin_path = plugin_lab, plugin_lab.directory / "plugins/gap.py"
    lab.submit_directly("alpha", lab.write_run("run", split="dev"), phase="Development")
    assert lab.update().stdout == "No differences.\n"

    plugin_path.write_text(build_metric_source("return 7"))
    lab.build_bundle()
    result = lab.update("--apply")
    assert 'Phase "Development", scoring_program: changed' in result.stdout
    assert "runs keep their old scores until you run `simpletext rescore`" in result.stderr
    shutil.copy(plugin_path, tmp_path / "worker")

    plugin_path.write_text(build_metric_source("return 8"))  # not in the bundle
    load_plugin(plugin_path)
    lab.rescore("--replace-rows", phase="Development")
    assert [scores[0] for _, scores in lab.get_leaderboard("Development")] == [("gap", 7)]


def test_submit_baselines_loads_plugins_of_bundle(plugin_lab):
    with isolate_plugins():
        result = plugin_lab.run_command("submit", plugin_lab.bundle, "--baselines", "--phase", "Development")
    assert "gap" in result.stdout
