"""fedsynth budget"""

import math
import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from fedsynth.cli.display import console


def budget(
    abandon: Annotated[
        Path | None, Option(metavar="DIR", help="Give up the interrupted run that was writing to DIR.")
    ] = None,
) -> None:
    """Show what each site has spent and has left."""
    from rich.table import Table

    from fedsynth.federation.run_folder import unfinished_runs
    from fedsynth.site.folder import SiteFolder

    if abandon:
        from fedsynth.federation.run import abandon_run

        abandon_run(abandon)
        console.print("The run is given up and its snapshots are deleted. What it spent stays spent.\n")

    table = Table("Site", "Runs", "Epsilon spent", "Delta", "Cap", "One more run may take", box=None)
    for site in SiteFolder.existing():
        balance = site.ledger.balance()
        spent, room = balance.spent, balance.next_run_epsilon
        table.add_row(
            f"{site.name} (simulated)" if site.simulated else site.name,
            str(balance.runs),
            "unlimited" if spent.epsilon is None else f"{spent.epsilon:.3g}",
            f"{spent.delta:.2g}",
            f"{balance.cap.epsilon:g}" if balance.cap and balance.cap.epsilon else "none",
            "any epsilon" if room is None else f"epsilon {math.floor(room * 100) / 100:g}",
        )
    console.print(table if table.rows else "No site on this machine has spent anything yet.")
    for record in unfinished_runs():
        out = shlex.quote(str(record.out))
        console.print(
            f"\nA run of {record.study.name} has not ended, and holds its reservation. If it was interrupted:\n"
            f"  finish it:  fedsynth run --resume --out {out}\n"
            f"  give it up: fedsynth budget --abandon {out}"
        )
