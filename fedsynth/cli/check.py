"""fedsynth check"""

from typing import TYPE_CHECKING

from fedsynth.cli.display import console
from fedsynth.cli.options import Data, Delta, Epsilon, MethodName, Sources
from fedsynth.errors import CheckFailed, quoted
from fedsynth.methods.catalogue import chosen_method

if TYPE_CHECKING:
    from fedsynth.federation.forecast import Forecast


def check(
    sources: Sources = None, epsilon: Epsilon = None, delta: Delta = None, method: MethodName = None, data: Data = None
) -> None:
    """Read and validate every site's data, show the budget plan, and forecast the result. Spends nothing."""
    from fedsynth.federation.embedded import EmbeddedSites
    from fedsynth.study.loading import Overrides, load_study

    study = load_study(sources or [], Overrides(epsilon, delta, method, data=data), draft=True)
    chosen_method(study)
    if study.remote_sites:
        console.print("The study is well formed. Each site checks its own data, when it approves the study.")
        return
    with console.status("checking"):
        inspection = EmbeddedSites(study).inspect()
    for note in inspection.notes:
        console.print(note, style="yellow")
    if inspection.forecast is None:
        raise CheckFailed(inspection.problems)
    _show_plan(inspection.forecast, inspection.budgets)
    (_show_image_forecast if study.images else _show_forecast)(inspection.forecast)
    console.print("\nEvery site passes, and nothing was spent. These figures come from real rows: keep them private.")
    if not study.reviewed:
        console.print("The study is a draft. Check that all of it may be public, then set `reviewed: true`.")


def _show_plan(forecast: "Forecast", budgets: dict[str, str]) -> None:
    from rich.table import Table

    from fedsynth.study.columns import DroppedColumn, IdColumn

    terms, privacy = forecast.terms, forecast.terms.privacy
    table = Table("Site", "Rows", "For training", "Spent after this run", box=None)
    for site, sizes in forecast.sites.items():
        table.add_row(site, f"{sizes.rows:,}", f"{sizes.training_rows:,.0f}", budgets[site])
    console.print("", table, "\nPlan", style="bold")
    guarantee = "No privacy" if privacy.epsilon is None else f"Epsilon {privacy.epsilon:g}, delta {privacy.delta:g}"
    console.print(f"  {guarantee}, for {privacy.unit_in_words}, with the method {terms.method.name}.")
    lines = {
        "Given fresh ids": [name for name, column in terms.columns.items() if isinstance(column, IdColumn)],
        "Left out": [name for name, column in terms.columns.items() if isinstance(column, DroppedColumn)],
        "Discovery pays for what is not declared of": terms.undeclared,
    }
    for what, names in lines.items():
        if names:
            console.print(f"  {what}: {quoted(names, most=20)}.")
    console.print(
        f"  Training takes what the schema's histograms leave. Evaluation uses {terms.evaluation.holdout:.0%} of the "
        f"people, at no further cost.\n  A count carries noise of about {forecast.sigma:,.0f}, "
        f"among {forecast.training_rows:,.0f} rows."
    )


def _show_image_forecast(forecast: "Forecast") -> None:
    console.print(
        f"\nForecast: a label with fewer than about {forecast.images_needed:,} images at all sites together "
        "will be mostly noise.",
        style="bold",
    )


def _show_forecast(forecast: "Forecast") -> None:
    console.print(
        "\nForecast of each column's own shape; links between columns need several times the rows", style="bold"
    )
    for grade, names in forecast.graded.items():
        if names:
            console.print(f"  {grade} ({len(names)}): {', '.join(names)}")
    if forecast.warnings:
        console.print("  More people, fewer columns, declared `values` or a larger epsilon would help.", style="yellow")
