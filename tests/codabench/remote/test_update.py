"""Tests of `update`."""

import copy
import shutil

import pytest
import yaml

from tests.codabench.remote.fake_platform import COLLABORATOR, ORGANIZER
from tests.codabench.remote.lab import SUBTASKS, contains_reference_marker
from tests.helpers import edit_yaml, read_zip_recursively, write_zip

VHOST = "01234567-89ab-cdef-0123-456789abcdef"


def edit_manifest(lab, edit):
    files = {
        name: content for name, content in read_zip_recursively(lab.bundle.read_bytes()).items() if ".zip/" not in name
    }
    files = {name: content for name, content in files.items() if ".whl/" not in name}
    manifest = yaml.safe_load(files["competition.yaml"])
    edit(manifest)
    write_zip(lab.bundle, files | {"competition.yaml": yaml.safe_dump(manifest)})


def assert_update_rejected(lab, *options):
    """Assert that `update --apply` fails without a write request, and return its standard error."""
    result, writes = lab.record_writes(lab.update, "--apply", *options, exit_code=2)
    assert writes == []
    return result.stderr


def assert_no_differences(lab):
    result, writes = lab.record_writes(lab.update, "--apply")
    assert (result.stdout, writes) == ("No differences.\n", [])


def test_update_prints_changes_and_applies_them_once_with_apply(lab):
    lab.upload_competition()
    assert_no_differences(lab)
    before, tasks = copy.deepcopy(lab.competition), copy.deepcopy(lab.platform.tasks)
    terms = lab.directory / "pages/terms.md"
    terms.write_bytes(terms.read_bytes().replace(b"\n", b"\r\n") + b"Be kind.\r\n")
    (lab.directory / "logo.png").write_bytes((lab.directory / "logo.png").read_bytes() + b"\0")
    lab.set_phase(1, end="2027-05-17 AoE", max_submissions=12)

    result, writes = lab.record_writes(lab.update)
    assert writes == []
    assert "Terms:\n    +Be kind.\nPage" in result.stdout
    assert 'Phase "Test", end: 2027-05-15 23:59:59 UTC -> 2027-05-18 11:59:59 UTC' in result.stdout
    assert "max_submissions_per_person: 10 -> 12" in result.stdout
    assert "Logo: changed" in result.stdout

    assert lab.record_writes(lab.update, "--apply")[1] == ["PATCH competitions/#/"]
    assert lab.get_phase("Test")["end"] == "2027-05-18T11:59:59+00:00"
    assert lab.competition["terms"].endswith("Be kind.")
    assert lab.platform.tasks == tasks
    assert lab.competition["whitelist_emails"] == before["whitelist_emails"]
    for key in ("id", "tasks", "starting_kit", "public_data"):
        assert [phase[key] for phase in lab.competition["phases"]] == [phase[key] for phase in before["phases"]]
    assert_no_differences(lab)


def test_update_uploads_only_changed_reference_data(lab):
    lab.upload_competition().set_server_time("2027-02-01")
    before = copy.deepcopy(list(lab.platform.tasks.values()))
    lab.correct_reference("dev")
    lab.build_bundle()
    result, writes = lab.record_writes(lab.update, "--apply")
    assert "simpletext rescore" in result.stderr
    assert writes.count("PUT storage") == 2  # the references, and the starting kit that both phases share
    development, test = lab.platform.tasks.values()
    assert [part_type for part_type in development if development[part_type] != before[0][part_type]] == [
        "reference_data"
    ]
    assert test == before[1]
    assert_no_differences(lab)


def test_update_finds_no_changed_datasets_if_same_bundle_was_uploaded_manually(lab):
    lab.build_bundle()
    key = lab.platform.store_dataset(ORGANIZER, "competition_bundle", "bundle.zip", lab.bundle.read_bytes())
    lab.competition_id = lab.platform.unpack_bundle(ORGANIZER, key)
    assert_no_differences(lab)
    edit_manifest(lab, lambda manifest: manifest["tasks"][0].update(name="Another name"))
    assert "PUT storage" not in lab.record_writes(lab.update, "--apply")[1]
    del lab.platform.datasets[key]
    assert_no_differences(lab)


def test_update_requires_release_references_option_if_server_datasets_have_no_description(lab):
    lab.upload_competition().set_server_time("2027-06-01")
    for dataset in lab.platform.datasets.values():
        dataset["description"] = None
    del lab.platform.datasets[lab.competition["bundle"]]
    lab.set_phase(1, references="uploaded")
    assert assert_update_rejected(lab).count("--release-references") == 1


def test_update_keeps_page_ids_and_manually_added_page(lab):
    lab.upload_competition().competition["pages"].append({"id": 999, "title": "News", "content": "Soon.", "index": 9})
    ids = [page["id"] for page in lab.competition["pages"]]
    (lab.directory / "pages/results.md").write_text("Who won.")

    def edit_settings(settings):
        settings["pages"][1]["title"] = "The data"
        settings["pages"].insert(0, {"title": "Results", "file": "pages/results.md"})

    lab.build_bundle(edit_settings)
    assert 'The page "News" is not in the bundle' in lab.update("--apply").stderr
    pages = lab.competition["pages"]
    assert [page["id"] for page in pages[1:]] == ids
    assert [(page["index"], page["title"]) for page in pages[:3]] == [(0, "Results"), (1, "Overview"), (2, "The data")]
    assert_no_differences(lab)


def test_update_releases_sealed_references_only_after_end_and_with_confirmation(lab):
    lab.upload_competition().set_server_time("2027-05-10")
    lab.set_phase(1, references="uploaded")
    assert "the phase is open" in assert_update_rejected(lab, "--release-references")
    lab.set_phase(1, end="2027-05-09")  # Closing the phase requires a separate update.
    assert "the phase is open" in assert_update_rejected(lab, "--release-references")
    lab.set_server_time("2027-05-20")
    lab.set_phase(1, end="2027-05-30")
    assert "the phase is open" in assert_update_rejected(lab, "--release-references")
    lab.set_phase(1, end="2027-05-15")
    assert "add --release-references" in assert_update_rejected(lab)
    assert lab.record_writes(lab.update, "--release-references")[1] == []
    lab.check_requests()

    assert "references: sealed -> uploaded" in lab.unseal_test_phase().stdout
    assert sum(contains_reference_marker(request.body) for request in lab.server.requests) == 1
    assert_no_differences(lab)
    lab.set_phase(1, references="public")
    assert "would become public" in assert_update_rejected(lab)


@pytest.mark.parametrize("route", ["another phase", "the starting kit"])
def test_update_rejects_bundle_that_exposes_sealed_references_in_other_phase_or_kit(lab, route):
    lab.upload_competition().set_server_time("2027-05-10")

    def edit_settings(settings):
        settings["phases"][1]["split"] = "train"
        settings["training_splits"] = ["test"] if route == "the starting kit" else []
        if route == "another phase":
            settings["phases"][0].update(split="test", references="uploaded")

    lab.build_bundle(edit_settings)
    assert 'The sealed references of phase "Test" would' in assert_update_rejected(lab)


def test_update_requires_confirmation_to_drop_column_or_change_primary(lab):
    lab.upload_competition().set_server_time("2027-02-01")
    lab.submit_directly("alpha", lab.write_run("alpha_1", split="dev"), "Development")
    scores = dict(lab.get_leaderboard("Development")[0][1])
    lab.build_bundle(lambda settings: settings["subtasks"]["sentences"].update(primary="bleu"))
    edit_manifest(lab, lambda manifest: manifest["leaderboards"][0]["columns"].pop())
    reasons = assert_update_rejected(lab)
    assert "`dropped_columns: [coverage]`" in reasons
    assert "`new_primary: bleu`" in reasons
    edit_manifest(lab, lambda manifest: manifest.update(agreed_changes={"new_primary": "sari", "dropped_columns": []}))
    assert assert_update_rejected(lab) == reasons

    confirmed_changes = {"new_primary": "bleu", "dropped_columns": ["coverage"]}
    edit_manifest(lab, lambda manifest: manifest.update(agreed_changes=confirmed_changes))
    lab.update("--apply")
    assert lab.competition["leaderboards"][0]["columns"][0]["key"] == "bleu"
    del scores["coverage"]
    assert dict(lab.get_leaderboard("Development")[0][1]) == scores
    assert_no_differences(lab)


def test_update_rejects_higher_min_coverage_in_started_phase(lab):
    lab.upload_competition(lambda settings: settings["phases"][1].update(min_coverage=0)).set_server_time("2027-05-02")
    lab.build_bundle(lambda settings: settings["phases"][1].update(min_coverage=0.9))
    assert "Set `min_coverage: 0` for it" in assert_update_rejected(lab)
    lab.set_server_time("2027-04-02")
    lab.update("--apply")


def test_update_removes_fact_sheet_and_keeps_scores_of_hidden_column(lab):
    lab.upload_competition().set_server_time("2027-02-01")
    lab.submit_directly("alpha", lab.write_run("alpha_1", split="dev"), "Development")
    before = lab.get_leaderboard("Development")

    def hide_column_and_drop_fact_sheet(manifest):
        del manifest["fact_sheet"]
        manifest["leaderboards"][0]["columns"][1]["hidden"] = True

    edit_manifest(lab, hide_column_and_drop_fact_sheet)
    lab.update("--apply")
    assert lab.competition["fact_sheet"] is None
    assert lab.competition["leaderboards"][0]["columns"][1]["hidden"]
    assert lab.get_leaderboard("Development") == before
    assert_no_differences(lab)


def test_update_rejects_unrelated_bundle_and_missing_phase(lab):
    lab.upload_competition()
    settings = shutil.copy(lab.settings, lab.directory / "whole.yaml")
    lab.build_bundle(lambda settings: settings["phases"].pop())
    assert 'lacks the phase "Test"' in assert_update_rejected(lab)
    shutil.copy(settings, lab.settings)
    lab.bundle = lab.bundle.with_stem("documents")
    lab.build_bundle(lambda settings: settings.update(subtasks={"documents": SUBTASKS["documents"]}))
    assert "Check the id" in assert_update_rejected(lab)
    lab.competition["title"] = lab.competition["title"].replace("Sentences", "Documents")
    assert "Check the id" in assert_update_rejected(lab)
    lab.bundle = lab.bundle.with_stem("renamed")
    lab.build_bundle(
        lambda settings: settings.update(subtasks={"renamed": SUBTASKS["sentences"] | {"title": "Documents"}})
    )
    lab.update("--apply")


def test_update_requires_token_of_competition_creator(lab):
    lab.upload_competition().competition["published"] = True
    assert "does not belong to an organiser" in lab.update(user="alpha", exit_code=2).stderr
    assert f"Use the token of {ORGANIZER}" in lab.update(user=COLLABORATOR, exit_code=2).stderr


def test_update_selects_queue_by_vhost(lab):
    lab.upload_competition()
    edit_yaml(lab.settings, lambda settings: settings.update(queue=VHOST.upper()))
    lab.build_bundle()
    lab.platform.queues = [{"id": index, "name": f"q{index}", "vhost": str(index)} for index in range(4)]
    assert "must be the vhost of a queue" in assert_update_rejected(lab)
    lab.platform.queues[3]["vhost"] = VHOST
    assert 'Queue: shared -> "q3"' in lab.update("--apply").stdout
    assert_no_differences(lab)


def test_update_rejects_demo_data_over_real_data(lab):
    real_data = shutil.copytree(lab.data, lab.directory / "data" / lab.data.name)
    for split in real_data.iterdir():
        edit_yaml(split / "collection.yaml", lambda config: config.pop("demo"))
        for path in split.glob("*.json"):
            path.write_bytes(path.read_bytes().replace(b" the ", b" our "))
    lab.build_options = ["--data", real_data.parent]
    lab.upload_competition()
    lab.bundle.unlink()
    lab.build_options = []
    lab.build_bundle()
    assert "has demo data" in assert_update_rejected(lab)
