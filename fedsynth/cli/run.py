"""fedsynth run"""

import shlex
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from fedsynth.cli.display import console, show_verdict, showing_progress
from fedsynth.cli.options import Data, Delta, Epsilon, MethodName, Sources
from fedsynth.cli.outputs import numbered
from fedsynth.errors import Refusal
from fedsynth.methods.catalogue import chosen_method

if TYPE_CHECKING:
    from fedsynth.evaluation.learning import Curve
    from fedsynth.study.loading import Overrides
    from fedsynth.study.study import Study
    from fedsynth.tasks.stages import Outcome


def run(
    sources: Sources = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    method: MethodName = None,
    rows: Annotated[int | None, Option(help="Rows to generate: the study's, or else the noisy pooled count.")] = None,
    holdout: Annotated[
        float | None, Option(help="The share of people kept for evaluation: the study's, or else 0.1.")
    ] = None,
    out: Annotated[Path | None, Option(help="A new or empty folder for the release.")] = None,
    data: Data = None,
    resume: Annotated[bool, Option("--resume", help="Finish the interrupted run that was writing to --out.")] = False,
) -> None:
    """Make one synthetic table, or set of images, from the sites' files, without pooling them."""
    from fedsynth.study.loading import Overrides

    if resume and out is None:
        raise Refusal("--resume needs --out, the interrupted run's folder. `fedsynth budget` lists them.")
    overrides = Overrides(epsilon, delta, method, rows, holdout, data)
    run_flow(sources or [], out or unused_folder("fedsynth-release"), overrides, resume)


def unused_folder(stem: str) -> Path:
    from fedsynth.federation.run_folder import RunFolder

    return next(path for path in numbered(stem) if not path.exists() and not RunFolder(path).record())


def run_flow(sources: list[Path], out: Path, overrides: "Overrides", resume: bool = False) -> None:
    from fedsynth.federation.run_folder import RunFolder
    from fedsynth.study.loading import load_study
    from fedsynth.tasks.orchestration import prefect_server

    # The flow checks these too, but only after seconds of start-up.
    folder = RunFolder(out)
    was_interrupted = folder.is_interrupted
    study = None if resume else load_study(sources, overrides)
    if not resume:
        folder.require_free_output()

    try:
        with showing_progress(), prefect_server(meanwhile=lambda: _warm_up(study)):
            from fedsynth.flows.synthesis import synthesise

            outcome = synthesise(sources, out, overrides, resume)
    except BaseException:
        if folder.is_interrupted and (resume or not was_interrupted):
            console.print(f"Finish this run with: fedsynth run --resume --out {shlex.quote(str(out))}")
        raise
    _show(outcome, out)


def _warm_up(study: "Study | None") -> None:
    """The flow's slow first steps, which need no Prefect server."""
    if study:
        chosen_method(study)
    from fedsynth.tasks.tracking import open_experiment
    from fedsynth.tasks.tracking_settings import TrackingSettings

    open_experiment(TrackingSettings.find())
    for module in ("fedsynth.flows.synthesis", "fedsynth.site.local_check"):
        import_module(module)


def _show(outcome: "Outcome", out: Path) -> None:
    statement = outcome.statement
    console.print()
    for note in statement.notes:
        console.print(note)
    if statement.epsilon is not None:
        guarantee = f"epsilon {statement.epsilon:g}, delta {statement.delta:g}, for {statement.unit}"
        so_far = "unlimited" if statement.cumulative_epsilon is None else f"{statement.cumulative_epsilon:.3g}"
        console.print(f"Guarantee: {guarantee}. All runs at these sites so far: epsilon {so_far}.", style="bold")
    for output in statement.outside_guarantee:
        console.print(f"Outside the guarantee: {output}", style="bold red")
    show_verdicts([outcome])
    if outcome.curves:
        _show_curves(outcome.curves, out)
    console.print(
        "\nNext:\n"
        f"  open {out / 'report.html'}\n"
        f"  use {out / outcome.synthetic}\n"
        f"  fedsynth sample {shlex.quote(str(out / 'model'))} --rows 1000 --out more{Path(outcome.synthetic).suffix}\n"
        "  fedsynth ui"
    )


def _show_curves(curves: "list[Curve]", out: Path) -> None:
    from rich.table import Table

    from fedsynth.evaluation.learning import answer
    from fedsynth.report.augmentation_page import PAGE

    table = Table("Classifier", "Accuracy", "Balanced accuracy", box=None)
    for curve in curves:
        scores = map(curve.last, curve.scores)
        table.add_row(
            curve.title, *(f"{s.value:.1%} ({s.low:.1%} to {s.high:.1%})" if s else "not computed" for s in scores)
        )
    console.print("", table)
    console.print(answer(curves), style="bold")
    console.print(f"The learning curves are in {out / PAGE}")


def show_verdicts(outcomes: "Sequence[Outcome]", by_name: bool = False) -> None:
    """They are read from the sites' own folders, so only a person who holds every file sees them."""
    from fedsynth.site.scoring import PAGE, verdict_in

    if not any(outcome.site_results for outcome in outcomes):
        console.print("\nEach site keeps its verdict on disclosure risk. Ask for them before you send a release.")
        return
    console.print("\nEach site's verdict on disclosure risk, and its report. Both stay with it:")
    warnings = []
    for outcome in outcomes:
        if by_name:
            console.print(outcome.out.name, style="bold")
        verdicts = {site: verdict_in(results) for site, results in outcome.site_results.items()}
        for site, verdict in verdicts.items():
            show_verdict(f"  {site}", verdict)
            if (page := outcome.site_results[site] / PAGE).exists():
                console.print(f"    {page}", style="dim")
        if failed := [site for site, verdict in verdicts.items() if verdict.word == "fail"]:
            release = outcome.out.name if by_name else "this release"
            warnings.append(f"Do not send {release}: it fails at {', '.join(failed)}.")
    for warning in warnings:
        console.print(warning, style="bold red")
