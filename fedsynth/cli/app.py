"""The list of commands, and how they end when they fail."""

import sys

import typer

from fedsynth.cli import (
    audit,
    augment,
    budget,
    check,
    demo,
    evaluate,
    init,
    network,
    partition,
    run,
    sample,
    schedule,
    site,
    sweep,
    ui,
)
from fedsynth.errors import Refusal

app = typer.Typer(
    help="Differentially private synthetic data from sites that may not pool their records.",
    no_args_is_help=True,
    add_completion=False,
    # Typer's own tracebacks may print local variables, and so rows.
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    init.init,
    check.check,
    run.run,
    sample.sample,
    evaluate.evaluate,
    audit.audit,
    sweep.sweep,
    augment.augment,
    partition.partition,
    schedule.schedule,
    schedule.trigger,
    budget.budget,
    ui.ui,
):
    app.command()(command)
app.add_typer(network.commands, name="network")
app.add_typer(site.commands, name="site")


def main() -> None:
    try:
        app()
    except Refusal as refusal:
        sys.exit(refusal.for_holder)
    except OSError as error:
        sys.exit(f"{error.filename or 'fedsynth'}: {error.strerror or error}.")
