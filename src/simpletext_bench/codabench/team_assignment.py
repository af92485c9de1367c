"""Assignment of runs to teams under the `results` setting."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from simpletext_bench.codabench.result_rules import ResultRules, normalize_name
from simpletext_bench.codabench.run_names import RunNameIndex
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.comparison.teams import normalize_team_name, parse_team
from simpletext_bench.errors import format_examples, format_value
from simpletext_bench.tasks.base import AnyTask

TEAM_QUESTION_KEY = "team"


def assign_rule_teams(
    files: Sequence[RunFile],
    rules: ResultRules,
    name_index: RunNameIndex,
    task: AnyTask,
    teams_by_alias: Mapping[str, str],
) -> tuple[list[str | None], list[str]]:
    """Return the team of each of `files`, and notices about the teams that the organiser should check.

    A team comes from the first of: `teams_by_alias` (as `read_teams` returns them), the run's entry in `rules.teams`,
    its account's entry, the fact sheet, the account and the run id. A baseline has no team.
    """
    team_by_member = {normalize_name(member): team for team, members in rules.teams.items() for member in members}
    accounts = [normalize_name(file.origin.account or "") for file in files]
    listed_accounts = team_by_member.keys() & accounts
    name_index.matched_names |= listed_accounts
    listed_teams = {index: team_by_member[name] for index, name in enumerate(accounts) if name in listed_accounts}
    teams = [listed_teams.get(index) or _get_default_team(file, task) for index, file in enumerate(files)]

    def get_owner(index: int) -> str | None:
        team = teams[index]
        return normalize_team_name(team) if team and accounts[index] else None

    run_names = [
        name for names in rules.teams.values() for name in names if normalize_name(name) not in listed_accounts
    ]
    run_names.sort(key=str.isdecimal)  # A submission id overrides a run id.
    for index, name in name_index.find_runs("teams", run_names, get_owner).items():
        listed_teams[index] = team_by_member[normalize_name(name)]
    for index, file in enumerate(files):
        aliases = [name.casefold() for name in (file.name, file.path.name, file.submitted_id) if name]
        if team := next(filter(None, map(teams_by_alias.get, aliases)), None):
            listed_teams[index] = team

    spellings: dict[str, str] = {}
    upload_order = sorted(range(len(files)), key=lambda index: files[index].origin.submission_id or 0)
    for team in filter(None, [*rules.teams, *teams_by_alias.values(), *(teams[index] for index in upload_order)]):
        spellings.setdefault(normalize_team_name(team), team)
    for index, file in enumerate(files):
        team = listed_teams.get(index) or teams[index]
        teams[index] = spellings[normalize_team_name(team)] if team and not file.is_baseline else None
    return teams, _list_notices(files, teams, listed_teams)


def _get_default_team(file: RunFile, task: AnyTask) -> str | None:
    if file.is_baseline:
        return None
    answer = file.origin.get_answer(TEAM_QUESTION_KEY)
    if normalize_team_name(answer):  # A placeholder such as "-" names no team.
        return answer
    return file.origin.account or (parse_team(file.submitted_id, task) if file.submitted_id else None)


def _list_notices(files: Sequence[RunFile], teams: Sequence[str | None], listed_teams: Mapping[int, str]) -> list[str]:
    """Report where participants' own answers join accounts or divide one, because that changes which runs count."""
    accounts_by_team: defaultdict[str, set[str]] = defaultdict(set)
    teams_by_account: defaultdict[str, set[str]] = defaultdict(set)
    unlisted_teams, unlisted_accounts = set(), set()
    for index, (file, team) in enumerate(zip(files, teams, strict=True)):
        if team and (account := file.origin.account):
            accounts_by_team[team].add(account)
            teams_by_account[account].add(team)
            if index not in listed_teams:
                unlisted_teams.add(team)
                unlisted_accounts.add(account)
    return [
        f"The {subject} {format_value(name)} has runs {relation} "
        f"{format_examples(sorted(groups[name]), max_count=10, formatter=format_value)}. "
        "To confirm or change that, list them in `results.teams`."
        for subject, relation, names, groups in [
            ("team", "from the accounts", unlisted_teams, accounts_by_team),
            ("account", "in the teams", unlisted_accounts, teams_by_account),
        ]
        for name in sorted(names)
        if len(groups[name]) > 1
    ]
