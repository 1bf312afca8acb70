"""What a study of labelled images declares. To the rest of the code, it is a table with one column of labels."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from fedsynth.study.columns import CategoryColumn
from fedsynth.study.record import Record

LABEL = "label"
# The column of folders within a label's folder, unless the study names it as `privacy.person`.
SUBFOLDER = "subfolder"
SMALLEST_SIDE, LARGEST_SIDE = 8, 128
MOST_CLASSES = 100

Side = Annotated[int, Field(ge=SMALLEST_SIDE, le=LARGEST_SIDE)]


def _number(channels: Any) -> Any:
    return {"1": 1, "3": 3}.get(str(channels), channels)


class Images(Record):
    size: tuple[Side, Side]  # height, width
    channels: Annotated[Literal[1, 3], BeforeValidator(_number)] = 1
    labels: Annotated[tuple[str, ...], Field(min_length=1, max_length=MOST_CLASSES)]

    @property
    def shape(self) -> tuple[int, int, int]:
        return *self.size, self.channels

    @property
    def values(self) -> int:
        return self.size[0] * self.size[1] * self.channels

    @property
    def label_column(self) -> CategoryColumn:
        return CategoryColumn(values=self.labels, required=True)
