"""fedsynth sweep"""

import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Abort, Option, confirm

from fedsynth.cli.display import comma_list, console, showing_progress
from fedsynth.cli.options import Data, Sources
from fedsynth.cli.run import show_verdicts, unused_folder
from fedsynth.errors import Refusal
from fedsynth.methods.catalogue import METHODS

if TYPE_CHECKING:
    from fedsynth.study.study import Study
    from fedsynth.tasks.comparing import SweepOutcome
    from fedsynth.tasks.sweep_plan import Variant


def sweep(
    sources: Sources = None,
    epsilon: Annotated[str, Option(metavar="E,E", help="The epsilons to try: by default, the study's.")] = "",
    method: Annotated[str, Option(metavar="M,M", help=f"The methods to try, of: {', '.join(METHODS)}.")] = "",
    holdout: Annotated[float | None, Option(help="The share of people that each run is scored on.")] = None,
    out: Annotated[Path | None, Option(help="A new or empty folder for the releases and their comparison.")] = None,
    data: Data = None,
    yes: Annotated[bool, Option("--yes", help="Spend without asking.")] = False,
    resume: Annotated[bool, Option("--resume", help="Make the runs that --out still lacks.")] = False,
) -> None:
    """Run several methods at several epsilons, and compare them in MLflow."""
    from fedsynth.federation.run_folder import RunFolder
    from fedsynth.study.loading import Overrides, load_study
    from fedsynth.study.study import Evaluation
    from fedsynth.tasks.orchestration import prefect_server
    from fedsynth.tasks.sweep_plan import variants_of

    if resume and out is None:
        raise Refusal("--resume needs --out, the interrupted sweep's folder.")
    sources, out = sources or [], out or unused_folder("fedsynth-sweep")
    if not resume:
        RunFolder(out).require_free_output()
    study = load_study(sources, Overrides(data=data))
    if holdout is None and not study.evaluation.holdout:
        holdout = Evaluation().holdout
        console.print(
            f"The study holds nobody out, which leaves nothing to compare. The sweep holds out {holdout:.0%}."
        )
    plan = sources, out, comma_list(epsilon), comma_list(method), Overrides(holdout=holdout, data=data)
    variants = variants_of(*plan)
    _show_cost(variants)
    _warn_of_unapproved(study, variants)
    try:
        if not yes:
            confirm("Spend this?", abort=True)
    except Abort:
        raise Refusal("Nothing was spent. To go ahead without being asked, add --yes.") from None

    try:
        with showing_progress(), prefect_server():
            from fedsynth.flows.sweep import sweep as sweep_flow

            outcome = sweep_flow(*plan, resume)
    except BaseException:
        if any(variant.is_finished or variant.is_interrupted for variant in variants):
            console.print(f"To finish this sweep, repeat the command with --resume and --out {shlex.quote(str(out))}")
        raise
    _show(outcome, out)


def _show_cost(variants: "list[Variant]") -> None:
    from fedsynth.tasks.sweep_plan import cost_of

    expected = cost_of(variants)
    console.print("Runs:")
    for variant in variants:
        state = " (finished)" if variant.is_finished else " (interrupted)" if variant.is_interrupted else ""
        console.print(f"  {variant.out.name}{state}")
    console.print(f"Together they cost: {expected.together}", style="bold")
    if expected.together.epsilon is None:
        console.print("After a run without privacy, a site can never again meet a finite cap.", style="bold red")
    for site, total in expected.sites.items():
        console.print(f"  {site} will then stand at: {total}")


def _warn_of_unapproved(study: "Study", variants: "list[Variant]") -> None:
    """Only the sites know what they approved, and a refusal would come after the earlier runs have spent."""
    approved = study.privacy.epsilon or math.inf
    beyond = [variant.out.name for variant in variants if (variant.study.privacy.epsilon or math.inf) > approved]
    if study.remote_sites and beyond:
        console.print(
            f"Sites that approved this study at epsilon {approved:g} will refuse {', '.join(beyond)}, and the sweep "
            "will stop there. First have them approve it with the largest epsilon.",
            style="yellow",
        )


def _show(outcome: "SweepOutcome", out: Path) -> None:
    from rich.table import Table

    from fedsynth.report.comparison_page import IMAGE_SCORES, ranked, scores_of
    from fedsynth.report.glossary import POOLED

    show_verdicts(outcome.runs, by_name=True)
    shown = IMAGE_SCORES if scores_of(outcome.contenders) == IMAGE_SCORES else ("pair_error", "tstr_auroc")
    table = Table("Method", "Epsilon", *(POOLED[name][0] for name in shown), box=None)
    for contender in ranked(outcome.contenders):
        scores = (contender.scores.get(name) for name in shown)
        cells = [f"{s.value:.3f} ({s.low:.3f} to {s.high:.3f})" if s else "not computed" for s in scores]
        table.add_row(contender.statement.method, contender.epsilon, *cells)
    console.print("\nBest first, by noisy scores on the held-out people:")
    console.print(table)
    for contender in outcome.contenders:
        for output in contender.statement.outside_guarantee:
            name = f"{contender.statement.method}, epsilon {contender.epsilon}"
            console.print(f"Outside the guarantee ({name}): {output}", style="bold red")
    console.print(
        f'\nNext:\n  open {out / "comparison.html"}\n  fedsynth ui, then open the sweep and its link "Compare the runs"'
    )
