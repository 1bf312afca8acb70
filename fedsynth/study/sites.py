"""A site's own file and policy."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints

from fedsynth.study.record import Record

SITE_NAME = r"^\w[\w .-]{0,63}$"
SiteName = Annotated[str, StringConstraints(pattern=SITE_NAME)]
RemoteSiteName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$")]
Level = Literal["none", "private", "exact"]


def _epsilon(value: Any) -> float | None:
    if value is None or str(value).lower() == "off":
        return None
    with suppress(TypeError, ValueError):
        if 0.001 <= float(value) <= 1000:
            return float(value)
    raise ValueError(f"give a number from 0.001 to 1000, such as 1, not {value!r}")


# None stands for "off": no privacy, or no cap.
Epsilon = Annotated[float | None, BeforeValidator(_epsilon)]
Delta = Annotated[float, Field(ge=1e-30, le=1e-3)]


def epsilon_in_words(epsilon: float | None) -> str:
    return "off" if epsilon is None else f"{epsilon:g}"


class Sharing(Record):
    metadata: Level = "private"
    metrics: Level = "private"


class Cap(Record):
    """The most that all runs together may spend. `epsilon: off` also allows runs without privacy."""

    epsilon: Epsilon
    delta: Delta = 1e-4


class SiteSettings(Record):
    data: Path
    names: tuple[str, ...] | None = None
    rename: dict[str, str] = Field(default_factory=dict)
    recode: dict[str, dict[str, str]] = Field(default_factory=dict)
    missing: tuple[str, ...] = ()
    share: Sharing = Sharing()
    budget: Cap | None = None

    def located_in(self, folder: Path) -> Self:
        return self.model_copy(update={"data": (folder / self.data.expanduser()).resolve()})
