"""The list of column types that are whole numbers written in some other way."""

from fedsynth.study.notations.clock_times import ClockTimes
from fedsynth.study.notations.notation import Notation

NOTATIONS: dict[str, Notation] = {"time": ClockTimes()}
