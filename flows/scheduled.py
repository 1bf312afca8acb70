"""One firing of a schedule."""

from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.states import Completed, Failed

from fedsynth.errors import CapReached, Refusal
from fedsynth.federation.run_folder import RunFolder, next_dated_release
from fedsynth.flows.synthesis import synthesise
from fedsynth.tasks.deployment import CAP_REACHED


@flow(name="fedsynth-schedule", persist_result=False)
def scheduled_release(study: Path, releases: Path) -> State[Any]:
    """Write a dated release from the data as it is now, or finish the one that was interrupted."""
    out, interrupted = next_dated_release(releases)
    try:
        synthesise([study], out, resume=interrupted)
    except CapReached as refusal:
        return Failed(name=CAP_REACHED, message=str(refusal))
    except Refusal as refusal:
        if not RunFolder(out).is_interrupted:
            raise
        return Failed(message=f"{refusal} The next firing resumes it; `fedsynth budget --abandon {out}` gives it up.")
    return Completed(message=f"Released {out}")
