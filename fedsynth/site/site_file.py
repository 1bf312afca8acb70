"""A networked site's own file: its data, and the limits that no study can loosen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field

from fedsynth.errors import Refusal
from fedsynth.network.kits import Kit
from fedsynth.site.folder import SiteFolder
from fedsynth.study.settings_file import read_yaml, validated
from fedsynth.study.sites import Cap, LocalPath, RemoteSiteName, SiteSettings
from fedsynth.study.study import Terms

TEMPLATE = """\
name: "{name}"
kit: kit # the folder that the coordinator sends back
data: patients.csv
# rename: {{Alter: age}}
# recode: {{sex: {{M: male, F: female}}}}
# missing: ["?"]

# The most that all runs together may spend. Required: choose it, then remove the "#".
# budget: {{epsilon: 8}}

share: {{metadata: private, metrics: private}} # each: none | private | exact
methods: [moments, independent]
colluding_sites: 1 # a study must allow for at least this many
# person: patient # a study must protect people by this column
"""


class SiteFile(SiteSettings):
    name: RemoteSiteName
    kit: LocalPath = Path("kit")
    budget: Cap
    methods: tuple[str, ...] = ("moments", "independent")
    colluding_sites: Annotated[int, Field(ge=0)] = 1
    person: str | None = None
    matching_secret: Annotated[str, Field(min_length=20)] | None = None
    max_sites_per_person: Annotated[int, Field(ge=1)] = 1

    @classmethod
    def load(cls, path: Path) -> "SiteFile":
        site = validated(cls, read_yaml(path), str(path))
        folder = path.resolve().parent
        return site.located_in(folder).model_copy(update={"kit": folder / site.kit.expanduser()})

    @property
    def folder(self) -> SiteFolder:
        return SiteFolder(self.name)

    def open_kit(self) -> Kit:
        kit = Kit.open(self.kit, "Put the folder that the coordinator sent there.")
        if kit.network.roster.get(self.name) != self.folder.public_identity:
            raise Refusal(f"The kit's roster does not hold this site's key. Send {self.name}.card for a new kit.")
        return kit

    def objections(self, terms: Terms) -> Iterator[str]:
        privacy = terms.privacy
        if terms.method.name not in self.methods:
            yield f"The method {terms.method.name} is not among the site's `methods`."
        for setting in ("colluding_sites", "max_sites_per_person"):
            if getattr(privacy, setting) < getattr(self, setting):
                yield f"The site needs `privacy.{setting}` of at least {getattr(self, setting)}."
        if self.person and privacy.person != self.person:
            yield f"The site needs `privacy.person: {self.person}`."
        if terms.vertical and not self.matching_secret:
            yield "A vertical study needs the site's `matching_secret`, agreed with the other sites."
        if terms.simulated:
            yield "The study calls its sites simulated."
