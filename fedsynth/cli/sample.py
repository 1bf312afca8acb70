"""fedsynth sample"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fedsynth
from fedsynth.cli.display import console
from fedsynth.cli.outputs import require_new
from fedsynth.errors import Refusal


def sample(
    model: Annotated[Path, Argument(metavar="MODEL", help="The `model` folder of a release.")],
    rows: Annotated[int, Option(help="How many rows to draw.")],
    out: Annotated[Path, Option(help="A new .csv, .tsv, .parquet, .xlsx or .dta file for the rows; .npz for images.")],
    where: Annotated[
        list[str] | None, Option(metavar="COL=VALUE", help="Only rows with this value; `COL=` means missing.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="The same seed gives the same rows.")] = None,
) -> None:
    """Draw more rows from a model. This spends nothing."""
    from fedsynth.tables.writing import require_writable, write_table

    conditions: dict[str, str] = {}
    for condition in where or []:
        name, equals, value = (part.strip() for part in condition.partition("="))
        if not equals:
            raise Refusal(f'--where takes COL=VALUE, not "{condition}".')
        if conditions.setdefault(name, value) != value:
            raise Refusal(f'--where gives "{name}" two values. Give one.')
    require_new(out)
    loaded = fedsynth.load(model)
    require_writable(out, rows, loaded.images)
    batches = loaded.batches(rows, conditions, seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_table(batches, out)
    console.print(f"Wrote {rows:,} rows to {out}.")
