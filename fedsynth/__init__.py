"""Differentially private synthetic data from sites that may not pool their records."""

from os import PathLike
from typing import TYPE_CHECKING

from fedsynth.errors import Refusal
from fedsynth.offline import turn_telemetry_off

if TYPE_CHECKING:
    from fedsynth.models.model import Model

__all__ = ["Refusal", "load"]

turn_telemetry_off()


def load(path: str | PathLike[str]) -> "Model":
    """Open a model folder, or the release that holds one."""
    from fedsynth.models.model_folder import load_model  # Keeps `fedsynth --help` free of NumPy and Arrow.

    return load_model(path)
