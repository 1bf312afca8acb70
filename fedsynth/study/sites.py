"""A site's own file and policy."""

import codecs
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, field_validator, model_validator

from fedsynth.study.record import Record

SITE_NAME = r"^\w[\w .-]{0,63}$"
REMOTE_SITE_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,49}$"
NAME_RULES = {
    SITE_NAME: 'letters, digits, spaces, "_", "." and "-", up to 64',
    REMOTE_SITE_NAME: 'letters without accents, digits, "_" and "-", up to 50',
}
SiteName = Annotated[str, StringConstraints(pattern=SITE_NAME)]
RemoteSiteName = Annotated[str, StringConstraints(pattern=REMOTE_SITE_NAME)]
Level = Literal["none", "private", "exact"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


def _epsilon(value: Any) -> float | None:
    if value is None or str(value).lower() == "off":
        return None
    with suppress(TypeError, ValueError, OverflowError):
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


class Sql(Record):
    """The URL may hold a password, so the study only names the environment variable that has it."""

    url_env: str
    query: str

    @field_validator("url_env")
    @classmethod
    def _a_name(cls, name: str) -> str:
        if not name.isidentifier():
            raise ValueError("give the name of an environment variable that holds the URL, not the URL")
        return name


class Conversion(Record):
    """The study's value is the site's, times `scale`, plus `offset`."""

    scale: float = 1.0
    offset: float = 0.0


def _usable(path: Path) -> Path:
    with suppress(RuntimeError):  # Raised for the home folder of a user who does not exist.
        if "\0" not in str(path.expanduser()):
            return path
    raise ValueError("this is no path on this machine")


LocalPath = Annotated[Path, AfterValidator(_usable)]


def is_url(path: Path) -> bool:
    return re.match(r"[\w+]{2,}:/", path.as_posix()) is not None


class SiteSettings(Record):
    data: LocalPath | None = None
    sql: Sql | None = None
    sheet: str | None = None
    header_row: Annotated[int, Field(ge=1, le=1000)] | None = None
    names: tuple[str, ...] | None = None
    encoding: str | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    white: Annotated[float, Field(gt=0)] | None = None  # the brightest pixel value of an .npz file, or of 16-bit files
    rename: dict[str, str] = Field(default_factory=dict)
    recode: dict[str, dict[str, str]] = Field(default_factory=dict)
    missing: tuple[str, ...] = ()
    convert: dict[str, Conversion] = Field(default_factory=dict)
    absent: tuple[str, ...] = ()
    share: Sharing = Sharing()
    budget: Cap | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f'"{encoding}" is no encoding: give one such as utf-8, cp1250 or cp1251') from None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.data is None) == (self.sql is None):
            raise ValueError("give either `data`, a file, or `sql`, a query")
        if self.data and is_url(self.data):
            raise ValueError("`data` is a file. For a database, give `sql: {url_env: NAME, query: ...}`")
        return self

    @property
    def source(self) -> str:
        """What messages call the site's table."""
        return self.data.name if self.data else "the query"

    def located_in(self, folder: Path) -> Self:
        return self.model_copy(update={"data": (folder / self.data.expanduser()).resolve()}) if self.data else self
