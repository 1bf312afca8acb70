"""The study: who takes part, and on which terms."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from fedsynth.study.columns import CategoryColumn, Column, IdColumn, Modelled, UnknownColumn
from fedsynth.study.images import LABEL, Images
from fedsynth.study.names import column_by_name
from fedsynth.study.record import Record
from fedsynth.study.rules import Rule, check_rules, with_gaps
from fedsynth.study.sites import Delta, Epsilon, RemoteSiteName, SiteName, SiteSettings

MAX_ROWS = 10**9


class Privacy(Record):
    epsilon: Epsilon = 1.0
    delta: Delta = 1e-6
    colluding_sites: Annotated[int, Field(ge=0)] = 1
    person: str | None = None
    unit: Literal["row"] | None = None
    max_rows_per_person: Annotated[int, Field(ge=1, le=1000)] = 1
    max_sites_per_person: Annotated[int, Field(ge=1, le=100)] = 1

    @model_validator(mode="after")
    def _one_unit(self) -> Self:
        if self.person and self.unit:
            raise ValueError("give `person` or `unit: row`, not both")
        if not self.person and self.rows_per_unit > 1:
            raise ValueError("limits per person need `person`, the column that identifies one")
        return self

    @property
    def rows_per_unit(self) -> int:
        return self.max_rows_per_person * self.max_sites_per_person

    @property
    def unit_in_words(self) -> str:
        return "one person" if self.person else "one row"


class Evaluation(Record):
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    target: str | None = None
    keys: tuple[str, ...] = ()
    sensitive: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _known_or_secret(self) -> Self:
        if both := sorted(set(self.keys) & set(self.sensitive)):
            raise ValueError(f'"{both[0]}" cannot be among both `keys` and `sensitive`')
        return self

    @property
    def named(self) -> dict[str, str]:
        """Each column that is named, with the setting that names it."""
        settings = {"target": [self.target] if self.target else [], "keys": self.keys, "sensitive": self.sensitive}
        return {name: setting for setting, names in settings.items() for name in names}


class Augmentation(Record):
    """`top_ups` are synthetic rows for each site. By default there is one, of half a site's mean size."""

    top_ups: Annotated[tuple[Annotated[int, Field(ge=1, le=10**7)], ...], Field(max_length=5)] = ()
    rounds: Annotated[int, Field(ge=1, le=1000)] = 20


class MethodChoice(Record):
    """A method's name. Other keys are its options, which the method itself checks."""

    model_config = ConfigDict(extra="allow")
    name: str = "moments"


def _named(choice: Any) -> Any:
    return {"name": choice} if isinstance(choice, str) else choice


class Terms(Record):
    """The public part of a study, which every site sees and checks."""

    name: Annotated[str, Field(min_length=1, max_length=200)] = "study"
    columns: dict[str, Column] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    privacy: Privacy = Privacy()
    method: Annotated[MethodChoice, BeforeValidator(_named)] = MethodChoice()
    evaluation: Evaluation = Evaluation()
    rows: Annotated[int, Field(ge=1, le=MAX_ROWS)] | None = None
    simulated: bool = False
    vertical: dict[str, tuple[str, ...]] | None = None  # each site's columns, where sites hold the same people
    images: Images | None = None
    augmentation: Augmentation | None = None

    @model_validator(mode="before")
    @classmethod
    def _images_have_labels(cls, content: Any) -> Any:
        images = content.get("images") if isinstance(content, dict) else None
        if not isinstance(images, dict) or content.get("columns"):
            return content
        return content | {"columns": {LABEL: {"values": images.get("labels") or ["?"], "required": True}}}

    @model_validator(mode="after")
    def _images_stand_alone(self) -> Self:
        if self.images and (self.modelled != {LABEL: self.images.label_column} or self.rules or self.vertical):
            raise ValueError("`images` takes the place of `columns`, `rules` and `vertical`: remove those")
        return self

    @model_validator(mode="after")
    def _augmentation_has_classes(self) -> Self:
        column = self.columns.get(self.target or "")
        if self.augmentation and not (isinstance(column, CategoryColumn) and 1 < len(column.values or ()) <= 100):
            raise ValueError("a classifier needs `evaluation.target`, declared as a category with 2 to 100 `values`")
        if self.augmentation and (self.vertical or not self.evaluation.holdout):
            raise ValueError("a classifier needs whole rows at each site, and a `holdout` above 0 to be scored on")
        return self

    @property
    def target(self) -> str | None:
        return LABEL if self.images else self.evaluation.target

    @model_validator(mode="after")
    def _rules_fit_the_columns(self) -> Self:
        check_rules(self.rules, self.columns)
        return self

    @model_validator(mode="after")
    def _vertical_is_whole(self) -> Self:
        if self.vertical is None:
            return self
        held, privacy = [name for names in self.vertical.values() for name in names], self.privacy
        if not 2 <= len(self.vertical) <= 16 or len(set(held)) < len(held) or privacy.person in held:
            raise ValueError("`vertical` lists 2 to 16 sites, and each column but the key under one of them")
        if unheld := [name for name in self.modelled if name not in held]:
            raise ValueError(f'`vertical` does not say which site holds "{unheld[0]}"')
        if not privacy.person or privacy.max_rows_per_person > 1 or self.rules:
            raise ValueError("a vertical study needs `privacy.person` as its key, one row a person, and no rules")
        return self

    def held_elsewhere(self, site: str) -> list[str]:
        return [name for other, names in (self.vertical or {}).items() if other != site for name in names]

    @property
    def measured(self) -> dict[str, Column]:
        """The columns as discovery sees them: one that is at least another is replaced by its gap."""
        return with_gaps(self.columns, self.rules)

    @property
    def modelled(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if isinstance(column, Modelled)}

    @property
    def undeclared(self) -> list[str]:
        """The columns whose type, labels or bounds have to be discovered."""
        return [
            name
            for name, column in self.modelled.items()
            if isinstance(column, UnknownColumn) or None in dict(column).values()
        ]

    @property
    def may_discover_labels(self) -> bool:
        return any(
            isinstance(column, UnknownColumn) or (isinstance(column, CategoryColumn) and not column.values)
            for column in self.columns.values()
        )


class Study(Terms):
    """`sites` holds the files of embedded sites. Written as a list, it names sites on their own machines."""

    sites: dict[SiteName, SiteSettings]
    remote_sites: tuple[RemoteSiteName, ...] = ()
    wait_seconds: Annotated[float, Field(ge=1)] = 600
    reviewed: bool = True

    @model_validator(mode="before")
    @classmethod
    def _listed_sites_are_remote(cls, content: Any) -> Any:
        listed = isinstance(content, dict) and isinstance(content.get("sites"), list)
        return content | {"sites": {}, "remote_sites": content["sites"]} if listed else content

    @model_validator(mode="after")
    def _one_kind_of_site(self) -> Self:
        if bool(self.sites) == bool(self.remote_sites) or len(set(self.site_names)) < len(self.site_names):
            raise ValueError("`sites` must name at least one site, and each once")
        if self.vertical and self.vertical.keys() != set(self.site_names):
            raise ValueError("`vertical` and `sites` must name the same sites")
        if self.remote_sites and not self.modelled:
            raise ValueError("a study across machines must list its `columns`; `age:` alone asks for discovery")
        return self

    @property
    def site_names(self) -> list[str]:
        return [*self.sites, *self.remote_sites]

    @field_validator("sites")
    @classmethod
    def _distinct_sites(cls, sites: dict[str, SiteSettings]) -> dict[str, SiteSettings]:
        # Some file systems would give both the same ledger.
        if len({name.casefold() for name in sites}) < len(sites):
            raise ValueError("two sites have the same name but for letter case: rename one")
        return sites

    def column(self, name: str) -> Column:
        return self.columns.get(name) or (IdColumn() if name == self.privacy.person else column_by_name(name))

    def terms(self, header: list[str]) -> Terms:
        """The terms with an entry for every column of `header`, in its order."""
        columns = {name: self.column(name) for name in header}
        absent = [site.absent for site in self.sites.values()] + list((self.vertical or {}).values())
        for name in set().union(*absent) & columns.keys():
            if isinstance(columns[name], Modelled):
                # Barring missing cells would bar that site's people from the model, and so bend every column.
                columns[name] = columns[name].model_copy(update={"required": False})
        return Terms(**{field: getattr(self, field) for field in Terms.model_fields} | {"columns": columns})
