"""Templates to self-contained pages. Everything put into one is escaped."""

import math
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from fedsynth.report import charts, glossary


def rendered(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    pages = Environment(
        loader=PackageLoader("fedsynth.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"f": format, "figure": glossary.figure, "odds": glossary.odds, "heat": charts.heat}
    pages.tests["nan"] = math.isnan
    pages.globals |= {"glossary": glossary, "bars_of": charts.bars_of}
    return pages
