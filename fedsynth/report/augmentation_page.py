"""augmentation.html and curves.csv. They draw on noisy scores alone."""

from collections.abc import Sequence

from fedsynth.evaluation.learning import Curve, answer
from fedsynth.report.charts import Axis, Point, Scatter, exactly
from fedsynth.report.glossary import POOLED
from fedsynth.report.pages import rendered
from fedsynth.report.statement import Statement

PAGE = "augmentation.html"


def augmentation_files(statement: Statement, curves: Sequence[Curve]) -> dict[str, str]:
    plots = {score: plot for score in curves[0].scores if (plot := learning_plot(curves, score))}
    page = rendered("augmentation.html", statement=statement, curves=curves, plots=plots, answer=answer(curves))
    lines = [
        f"{curve.way},{curve.top_up},{number},{score},{found.value:.4f},{found.low:.4f},{found.high:.4f}\n"
        for curve in curves
        for score, points in curve.scores.items()
        for number, found in points.items()
    ]
    return {PAGE: page, "curves.csv": "".join(["way,top_up,round,score,value,low,high\n", *lines])}


def learning_plot(curves: Sequence[Curve], score: str) -> Scatter | None:
    points = [
        Point(f"{curve.way} {curve.top_up or ''}", "", exactly(number), found)
        for curve in curves
        for number, found in curve.scores[score].items()
    ]
    if not points:
        return None
    # An untrained classifier would squeeze the curves into the top of the plot.
    shown = [point for point in points if point.x.value] or points
    scores = Axis.around(POOLED[score][0], [point.y for point in shown], from_zero=False)
    return Scatter(Axis.around("Round", [point.x for point in shown]), scores, shown)
