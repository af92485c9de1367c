"""The commands `tasks` and `metrics`."""

import click

from simpletext_bench.baselines.registry import get_task_baselines
from simpletext_bench.cli.options import TASK_CHOICE
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.plugin_loading import load_entry_points
from simpletext_bench.reports.catalog import (
    format_metric_details,
    format_metric_list,
    format_task_details,
    format_task_list,
    render_metric_reference,
    render_task_reference,
)
from simpletext_bench.tasks.metric_selection import load_metrics_by_name_or_key
from simpletext_bench.tasks.registry import TASKS

_markdown_option = click.option("--markdown", is_flag=True, help="Print the manual's reference page, as Markdown.")


@click.command("tasks")
@click.argument("task_name", type=TASK_CHOICE, required=False, metavar="[TASK]")
@_markdown_option
def tasks_command(task_name: str | None, markdown: bool) -> None:
    """List the tasks, or describe one.

    With TASK, print the fields of its files, its score columns and its baselines.
    """
    load_entry_points()
    tasks = [TASKS[task_name]] if task_name else list(TASKS.values())
    baseline_summaries = {
        task: {name: baseline.summary for name, baseline in get_task_baselines(task).items()} for task in tasks
    }
    if markdown:
        click.echo(render_task_reference(baseline_summaries))
    elif task_name:
        click.echo(format_task_details(tasks[0], baseline_summaries[tasks[0]]))
    else:
        click.echo(format_task_list(baseline_summaries))


@click.command("metrics")
@click.argument("name", required=False)
@_markdown_option
def metrics_command(name: str | None, markdown: bool) -> None:
    """List the metrics, or describe one.

    With NAME, which may be a score key, print that metric's score columns and the options that --option can set.
    """
    load_entry_points()
    metrics = list(METRICS.values()) if name is None else load_metrics_by_name_or_key(name)
    tasks = list(TASKS.values())
    if markdown:
        click.echo(render_metric_reference(metrics, tasks))
    elif name:
        click.echo("\n\n".join(format_metric_details(metric, tasks) for metric in metrics))
    else:
        click.echo(format_metric_list(metrics, tasks))
