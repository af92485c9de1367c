"""`simpletext results` against the fake server. tests/codabench/test_lab_results.py covers its files."""

from tests.codabench.remote.fake_platform import get_user_address
from tests.codabench.remote.lab import invoke_remote_command


def test_results_collects_runs_and_stores_addresses_only_in_contacts(lab):
    lab.upload_competition()
    lab.set_server_time("2027-05-02")
    lab.submit_directly("ana", lab.write_run("ana_run"))
    arguments = ["results", "--settings", lab.settings, "-o", lab.directory / "results"]
    result = invoke_remote_command(lab.server, *arguments)
    assert result.exit_code == 0, result.output
    address = get_user_address("ana")
    paths = [path for path in lab.directory.rglob("*") if path.is_file() and address.encode() in path.read_bytes()]
    assert paths == [lab.directory / "results/private/contacts.csv"] and address not in result.output

    del lab.platform.competitions[lab.competition_id]
    result = invoke_remote_command(lab.server, *arguments)
    assert result.exit_code == 2 and "are incomplete" in result.stderr
    assert not (lab.directory / "results/combined").exists() and address in paths[0].read_text(encoding="utf-8")
