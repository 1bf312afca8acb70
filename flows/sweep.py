"""Methods and epsilons, compared."""

from pathlib import Path

from prefect import flow

from fedsynth.federation.run_folder import RunFolder
from fedsynth.flows.synthesis import synthesise
from fedsynth.progress import watcher
from fedsynth.study.loading import Overrides
from fedsynth.tasks.comparing import SweepOutcome, SweepTracker
from fedsynth.tasks.sweep_plan import cost_of, variants_of


@flow(name="fedsynth-sweep", persist_result=False)
def sweep(
    sources: list[Path],
    out: Path,
    epsilons: list[str],
    methods: list[str],
    overrides: Overrides | None = None,
    resume: bool = False,
) -> SweepOutcome:
    """Make one release under `out` for each method and epsilon, and rank them."""
    if not resume:
        RunFolder(out).require_free_output()
    variants = variants_of(sources, out, epsilons, methods, overrides or Overrides())
    cost_of(variants)
    tracker, runs = SweepTracker(variants, out, resume), []
    with tracker.until_the_end():
        for variant in variants:
            if not variant.is_finished:
                watcher().run_started(variant.out.name)
                going_on = resume and variant.is_interrupted
                runs.append(synthesise(sources, variant.out, variant.overrides, going_on, parent=tracker.id))
        return tracker.compare(runs)
