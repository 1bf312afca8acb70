"""fedsynth audit"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fedsynth.cli.display import console, showing_progress
from fedsynth.cli.options import Delta, Epsilon, MethodName
from fedsynth.errors import Refusal

if TYPE_CHECKING:
    from fedsynth.audit.game import Finding


def audit(
    study: Annotated[Path, Argument(metavar="STUDY.yaml", help="Only this file is read, never the sites' data.")],
    epsilon: Epsilon = None,
    delta: Delta = None,
    method: MethodName = None,
    trials: Annotated[
        int | None, Option(min=3, help="Runs with the canary, and as many without: or else what fits in 45 seconds.")
    ] = None,
    confidence: Annotated[float, Option(min=0.5, max=1 - 1e-9, help="That the bound is one.")] = 0.99,
) -> None:
    """Attack the study's method on simulated people, and bound its epsilon from below. Spends nothing."""
    from fedsynth.audit.game import auditable
    from fedsynth.study.loading import Overrides, is_study_file, load_study
    from fedsynth.tasks.orchestration import prefect_server

    if not is_study_file(study):
        raise Refusal("The audit takes a study file, and opens no data. `fedsynth init` drafts one.")
    overrides = Overrides(epsilon, delta, method)
    # The flow checks this too, but only after seconds of start-up.
    auditable(load_study([study], overrides, draft=True))
    with showing_progress(), prefect_server():
        from fedsynth.flows.audit import audit as audit_flow

        finding = audit_flow(study, overrides, trials, confidence)
    _show(finding)
    if finding.refutes_the_claim:
        raise Exit(1)


def _show(found: "Finding") -> None:
    helpers = {0: "no site", 1: "one site"}.get(found.colluding_sites, f"{found.colluding_sites} sites")
    console.print(
        f"\nThe coordinator, helped by {helpers}, put {found.questions} questions to simulated sites: "
        f"{found.trials} times with {found.crowd} planted people, and {found.trials} times without."
    )
    if found.unpaid_answers:
        console.print(f"The sites then answered {found.unpaid_answers} more, beyond the budget.", style="bold red")
    console.print(f"Claimed:   epsilon {found.claimed:g} at most, at delta {found.delta:g}.")
    console.print(
        f"Measured:  epsilon {found.bound:.3g} at least, with {100 * found.confidence:.10g}% confidence. "
        f"The best estimate is {found.estimate:.3g}."
    )
    if found.refutes_the_claim:
        console.print("The claim is refuted: the sites reveal more than it allows. Do not run this.", style="bold red")
    else:
        console.print("The attack did not refute the claim. More --trials tighten the bound.", style="bold green")
