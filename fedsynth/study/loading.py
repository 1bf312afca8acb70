"""From what the user typed to a study."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedsynth.errors import Refusal
from fedsynth.study.settings_file import read_yaml, validated
from fedsynth.study.sites import is_url
from fedsynth.study.study import Study


@dataclass(frozen=True)
class Overrides:
    """Options that take the place of the study's own values."""

    epsilon: float | str | None = None
    delta: float | None = None
    method: str | None = None
    rows: int | None = None
    holdout: float | None = None
    data: Path | None = None
    augmentation: dict[str, Any] | None = None

    def applied_to(self, study: Study) -> Study:
        content = study.model_dump()
        content["privacy"] |= _given(epsilon=self.epsilon, delta=self.delta)
        content["evaluation"] |= _given(holdout=self.holdout)
        content |= _given(rows=self.rows, method=None if self.method == study.method.name else self.method)
        if self.augmentation is not None:
            content["augmentation"] = (content["augmentation"] or {}) | _given(**self.augmentation)
        return validated(Study, content, "Options")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def is_study_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def load_study(sources: Sequence[Path], overrides: Overrides, draft: bool = False) -> Study:
    """One study file, or data files that are one site each. `draft` accepts a study that is not yet reviewed."""
    if not sources:
        raise Refusal("Name a study file, or one data file for each site.")
    if any(map(is_url, sources)):
        raise Refusal("A database is named in a study file, as `sql: {url_env: NAME, query: ...}` under its site.")
    if not any(map(is_study_file, sources)):
        study = validated(Study, {"sites": _sites_of_files(sources)}, "Files")
        return overrides.applied_to(_with_absolute_paths(study, overrides.data or Path.cwd()))
    if len(sources) > 1:
        raise Refusal("Give one study file, or data files only. A study names its data under `sites`.")
    path = sources[0]
    study = validated(Study, {"name": path.stem, **read_yaml(path)}, str(path))
    if not (study.reviewed or draft):
        raise Refusal(f"{path} is a draft. Check that all of it may be public, then set `reviewed: true`.")
    return overrides.applied_to(_with_absolute_paths(study, overrides.data or path.parent))


def _sites_of_files(paths: Sequence[Path]) -> dict[str, dict[str, Path]]:
    """A site is named after its file or, where the files' names clash, after their folders."""
    stems = [Path(re.sub(r"(?i)\.gz$", "", path.name)).stem for path in paths]
    for names in (stems, [path.resolve().parent.name for path in paths]):
        if len(set(names)) == len(paths):
            cleaned = [re.sub(r"^\W|[^\w .-]", "_", name)[:64] for name in names]
            if len(set(cleaned)) == len(paths):
                return {name: {"data": path} for name, path in zip(cleaned, paths, strict=True)}
    raise Refusal("Two files would give sites of the same name. List each file once, or rename one.")


def _with_absolute_paths(study: Study, folder: Path) -> Study:
    sites = {name: site.located_in(folder) for name, site in study.sites.items()}
    owners: dict[object, str] = {}
    for name, site in sites.items():
        if (first := owners.setdefault((site.data, site.sheet, site.sql), name)) != name:
            raise Refusal(
                f"Sites {first} and {name} both read {site.source}, so its people would count twice. "
                "Give each site its own file."
            )
    return study.model_copy(update={"sites": sites})
