"""What the workflows on a whole lab share: the choice of server, and the isolation of each competition's failure."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from simpletext_bench.codabench.config import CompetitionSettings
from simpletext_bench.codabench.lab import (
    CompetitionRecord,
    CompetitionRegistry,
    group_subtask_names,
    load_competition_registry,
    read_competition_records,
    select_competition_records,
)
from simpletext_bench.codabench.remote.client import (
    DEFAULT_SERVER,
    DEFAULT_TIMEOUT_SECONDS,
    SERVER_VARIABLE,
    CodabenchClient,
    normalize_server_url,
)
from simpletext_bench.errors import InputError, SimpleTextError


@dataclass(frozen=True)
class RecordedCompetition:
    subtasks: list[str]  # several, if the competition is combined
    record: CompetitionRecord

    @property
    def id(self) -> int:
        return self.record.competition_id


@dataclass(frozen=True)
class Outcome[T]:
    """The result of a workflow for one competition: a `value`, or an `error`."""

    subtasks: list[str]
    value: T | None = None
    error: SimpleTextError | None = None

    @property
    def name(self) -> str:
        return ", ".join(self.subtasks)


def open_lab_client(
    settings: CompetitionSettings,
    subtask_names: Sequence[str] = (),
    server: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
) -> CodabenchClient:
    """Return a client for the recorded server of `subtask_names`, by default of all subtasks.

    Args:
        settings: The lab's settings.
        subtask_names: The selected subtasks.
        server: The server that the user chose, if any. It must be the recorded one.
        timeout: The maximum number of seconds to wait for a bundle or a submission.
    """
    servers = [record.server for record in select_competition_records(settings, subtask_names).values()]
    return open_recorded_client(load_competition_registry(settings.directory), servers, server, timeout)


def open_recorded_client(
    registry: CompetitionRegistry, recorded_servers: Iterable[str], server: str | None, timeout: float
) -> CodabenchClient:
    """Return a client for the only one of `recorded_servers`, provided that the token's owner has chosen it.

    Anyone may have written `registry`. The token therefore goes to a recorded server only if that is `server`, or the
    default server, or one that `registry` has signed with this token.
    """
    recorded_server, *other_servers = dict.fromkeys(recorded_servers)
    if other_servers:
        raise InputError(
            f"{registry.path} has competitions on {recorded_server} and on {other_servers[0]}, but a token belongs to "
            "one server. Select one server's subtasks with `subtask=`."
        )
    if server and normalize_server_url(server) != recorded_server:
        raise InputError(
            f"The competitions in {registry.path} are on {recorded_server}, but `server=` or {SERVER_VARIABLE} is "
            f"{server}. No request was sent. Change it, or run `simpletext link` to record that server's competitions."
        )
    client = CodabenchClient(recorded_server, timeout)
    is_signed = registry.token_signatures.get(recorded_server) == client.sign_server_url()
    if not server and recorded_server != DEFAULT_SERVER and not is_signed:
        client.close()
        raise InputError(
            f"The competitions in {registry.path} are on {recorded_server}, and were recorded with another token. "
            f"No request was sent. To send your token to that server, name it in `server=` or {SERVER_VARIABLE}."
        )
    return client


def list_recorded_competitions(
    settings: CompetitionSettings, subtask_names: Sequence[str] = ()
) -> list[RecordedCompetition]:
    """Return the competitions of `subtask_names`, by default of all recorded subtasks."""
    selected_records = set(select_competition_records(settings, subtask_names).values())
    names_by_record = group_subtask_names(read_competition_records(settings))
    return [
        RecordedCompetition(names, record) for record, names in names_by_record.items() if record in selected_records
    ]


def capture_outcome[T](subtask_names: list[str], action: Callable[[], T]) -> Outcome[T]:
    """Call `action`, and return its value or the error that a user can fix."""
    try:
        return Outcome(subtask_names, action())
    except SimpleTextError as error:
        return Outcome(subtask_names, error=error)
    except OSError as error:
        return Outcome(subtask_names, error=InputError(f"{error.filename or 'A file'}: {error.strerror or error}."))


def map_competitions[T](
    client: CodabenchClient, competitions: Iterable[RecordedCompetition], action: Callable[[RecordedCompetition], T]
) -> Iterator[Outcome[T]]:
    """Call `action` on each of `competitions`, whether or not it failed on an earlier one."""

    def call_action(competition: RecordedCompetition) -> T:
        if competition.record.server != client.server_url:  # The same id is another competition there.
            raise InputError(f"The competition is on {competition.record.server}, not on {client.server_url}.")
        return action(competition)

    for competition in competitions:
        yield capture_outcome(competition.subtasks, partial(call_action, competition))


def raise_for_outcomes[T](outcomes: Iterable[Outcome[T]]) -> None:
    """Raise one error with the reasons of all failed `outcomes`, each prefixed with its subtask."""
    errors = [(outcome.name, outcome.error) for outcome in outcomes if outcome.error]
    if errors:
        combined_error = InputError(*(f"{name}: {reason}" for name, error in errors for reason in error.reasons))
        combined_error.exit_status = max(error.exit_status for _, error in errors)
        raise combined_error
