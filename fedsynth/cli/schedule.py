"""fedsynth schedule, and fedsynth trigger"""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fedsynth.cli.display import console, log_line
from fedsynth.errors import Refusal

if TYPE_CHECKING:
    from fedsynth.study.study import Study

StudyArgument = Annotated[Path, Argument(metavar="STUDY.yaml", help="The study.")]


def schedule(
    study: StudyArgument,
    cron: Annotated[str, Option(help='When to run, in this machine\'s time zone, such as "0 2 1 * *".')],
    out: Annotated[Path | None, Option(help="Where the dated releases go. By default, beside the study.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="For Prefect's UI. By default, any free one.")] = 0,
) -> None:
    """Run a study on a schedule, until a site's cap is reached."""
    import asyncio

    from tzlocal import get_localzone_name

    from fedsynth.federation.run_folder import RunFolder
    from fedsynth.home import only_one
    from fedsynth.methods.catalogue import chosen_method
    from fedsynth.study.loading import Overrides, load_study
    from fedsynth.tasks.orchestration import prefect_server

    loaded, releases = load_study([study], Overrides()), out or study.with_name(f"{study.stem}-releases")
    chosen_method(loaded)
    RunFolder(releases / "next").require_free_output()
    allowed = _runs_allowed_in_words(loaded)

    with prefect_server(standing_port=port):
        from prefect.schedules import Cron

        from fedsynth.flows.scheduled import scheduled_release
        from fedsynth.tasks.deployment import Served, serve_until_capped, served_file

        try:
            times = Cron(cron, timezone=get_localzone_name())
        except ValueError:
            raise Refusal(f'"{cron}" is no cron expression. "0 2 1 * *" means 02:00 on the first of a month.') from None

        def on_start(served: Served) -> None:
            now = f"fedsynth trigger {shlex.quote(str(study))}"
            console.print(f"{allowed}\nReleases go to {releases}. To run now: {now}")
            if not os.environ.get("PREFECT_API_URL"):
                console.print(f"Prefect's UI: {served.url.removesuffix('/api')}, with the password {served.password}")

        with only_one(served_file(study).with_suffix(".lock"), f"A schedule of {study} is being served already."):
            asyncio.run(
                serve_until_capped(
                    scheduled_release,
                    study,
                    releases,
                    times,
                    on_start,
                    on_run_end=lambda run: log_line(f"{run.state_name}: {run.state and run.state.message}"),
                )
            )
    console.print("The schedule has stopped, and is paused in Prefect.")


def _runs_allowed_in_words(study: "Study") -> str:
    from fedsynth.federation.sites import runs_allowed

    by_site = runs_allowed(study)
    capped = {site: runs for site, runs in by_site.items() if runs is not None}
    if uncapped := [site for site in by_site if site not in capped]:
        raise Refusal(
            "Every run of a schedule spends on the same people, so every site needs a cap. "
            f"Give {', '.join(uncapped)} one, such as `budget: {{epsilon: 8}}`."
        )
    tightest = min(capped, key=capped.__getitem__)
    if not capped[tightest]:
        raise Refusal(f"The cap of {tightest} allows no more runs of this study. Lower its epsilon, or raise the cap.")
    return f"The caps allow {capped[tightest]} more run(s); that of {tightest} is reached first."


def trigger(study: StudyArgument) -> None:
    """Start one run of a scheduled study now."""
    from fedsynth.home import home

    os.environ.setdefault("PREFECT_HOME", str(home() / "prefect"))
    from fedsynth.tasks import deployment

    console.print(f"Run {deployment.trigger(study).name} is queued. `fedsynth schedule` reports how it ends.")
