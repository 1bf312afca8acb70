"""fedsynth init"""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fedsynth.cli.display import console
from fedsynth.cli.outputs import require_new
from fedsynth.errors import Refusal


def init(
    sources: Annotated[
        list[Path], Argument(metavar="FILE... | STUDY.yaml", help="One data file for each site, or a study to fill in.")
    ],
    out: Annotated[Path, Option(help="A new file for the draft.")] = Path("study.yaml"),
    sdv: Annotated[Path | None, Option(metavar="METADATA.json", help="Take the types from SDV's metadata.")] = None,
    dates: Annotated[Literal["dmy", "mdy", "ymd"] | None, Option(help="The order of every file's dates.")] = None,
    decimal: Annotated[Literal[".", ","] | None, Option(help="Every file's decimal mark.")] = None,
) -> None:
    """Draft a study file from the sites' data, for a person to review. Spends nothing."""
    from fedsynth.site.drafting.draft import drafted
    from fedsynth.site.drafting.text import draft_text
    from fedsynth.study.loading import Overrides, is_study_file, load_study
    from fedsynth.tables.sdv_metadata import sdv_types

    if not is_study_file(out):
        raise Refusal(f"The name of a study ends in .yaml, and {out} does not. Choose another --out.")
    require_new(out)
    study = load_study(sources, Overrides(), draft=True)
    if study.remote_sites:
        raise Refusal("A draft is made from data files, and this study's sites are on other machines.")
    if study.images:
        raise Refusal("A study of images has nothing to draft. `fedsynth check` tests it.")
    sites = {
        name: site.model_copy(update={"dates": site.dates or dates, "decimal": site.decimal or decimal})
        for name, site in study.sites.items()
    }
    with console.status("reading"):
        draft = drafted(study.model_copy(update={"sites": sites}), sdv_types(sdv) if sdv else {})
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(draft_text(draft, out), encoding="utf-8")

    for note in draft.summary:
        console.print(note, style="yellow")
    name = shlex.quote(str(out))
    console.print(
        f"Drafted {out}. Its labels and bounds come from real rows, and a study is public.\n\n"
        f"Next:\n  read it, above all the comments, and set `reviewed: true`\n  fedsynth check {name}\n"
        f"  fedsynth run {name}"
    )
