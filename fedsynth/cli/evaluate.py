"""fedsynth evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from fedsynth.cli.display import comma_list, console, show_verdict
from fedsynth.cli.outputs import numbered, require_new

if TYPE_CHECKING:
    from fedsynth.evaluation.evidence import Evidence

FAILED_VERDICT = 3
SHOWN = ("tvd1", "tvd2", "tvd3", "correlation_difference", "cio", "pmse_ratio", "sdmetrics_quality")


def evaluate(
    real: Annotated[Path, Argument(metavar="REAL", help="The rows that the synthetic table was made from.")],
    synthetic: Annotated[Path, Argument(metavar="SYNTHETIC", help="Any tool's synthetic table.")],
    holdout: Annotated[
        Path | None, Option(metavar="FILE", help="Other people like those of REAL, whom the tool never saw.")
    ] = None,
    target: Annotated[str | None, Option(metavar="COL", help="The column that users will want to predict.")] = None,
    keys: Annotated[str, Option(metavar="COL,COL", help="What an attacker may know of a person.")] = "",
    sensitive: Annotated[str, Option(metavar="COL,COL", help="What an attacker wants to learn.")] = "",
    person: Annotated[str | None, Option(metavar="COL", help="The id of people who have several rows.")] = None,
    out: Annotated[Path | None, Option(metavar="PAGE.html", help="A new file for the report.")] = None,
) -> None:
    """Judge any synthetic table against real rows. Exits with status 3 if the verdict is "fail"."""
    from fedsynth.home import write_private
    from fedsynth.report.holder_page import holder_page
    from fedsynth.site.own_evaluation import Files, evaluate_files
    from fedsynth.study.settings_file import validated
    from fedsynth.study.study import Evaluation

    out = out or next(path for path in numbered("fedsynth-evaluation", ".html") if not path.exists())
    require_new(out)
    roles = {"target": target, "keys": comma_list(keys), "sensitive": comma_list(sensitive)}
    with console.status("comparing"):
        evidence = evaluate_files(Files(real, synthetic, holdout), validated(Evaluation, roles, "Options"), person)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_private(out, holder_page(f"{synthetic.name} against {real.name}", evidence).encode())

    _show_scores(evidence)
    show_verdict("Disclosure risk", evidence.verdict)
    if not holdout:
        console.print("Most attacks, and prediction, need people whom the tool never saw: give them with --holdout.")
    console.print(f"\nThe report is computed from real rows, so keep it with them: {out}")
    if evidence.verdict.word == "fail":
        raise Exit(FAILED_VERDICT)


def _show_scores(evidence: "Evidence") -> None:
    from fedsynth.report.glossary import PREDICTION, UTILITY, figure

    for note in evidence.notes:
        console.print(note, style="yellow")
    scores = evidence.scores
    lines = {
        UTILITY[name][0]: figure(scores[name]) if name in scores else f"not computed: {evidence.why_not(name)}"
        for name in SHOWN
    }
    for name, title in PREDICTION.items():
        if {f"tstr_{name}", f"trtr_{name}"} <= scores.keys():
            lines[f"Prediction, {title}"] = f"{scores[f'tstr_{name}']:.3f} (real rows: {scores[f'trtr_{name}']:.3f})"
    if "copied" in scores:
        lines["Real rows found unchanged"] = f"{scores['copied']:.1%} ({scores['real_twins']:.1%} have a real twin)"
    for title, text in lines.items():
        console.print(f"{title:<30}{text}")
    console.print()
