"""Times of day, to the minute."""

import re

TIME = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?(\d\d?)[:h]([0-5]\d)(?::[0-5]\d(?:\.\d+)?)? ?(?:([ap])\.?m\.?)?", re.I | re.A
)


class ClockTimes:
    bounds = "00:00", "23:59"

    @property
    def sdv(self) -> dict[str, str]:
        return {"sdtype": "datetime", "datetime_format": "%H:%M"}

    def step(self, text: str) -> int | None:
        if not (found := TIME.fullmatch(text)):
            return None
        hour, minute, half = int(found[1]), int(found[2]), (found[3] or "").lower()
        if hour > (12 if half else 24):
            return None
        return 60 * (hour % 12 + 12 * (half == "p") if half else hour % 24) + minute

    def text(self, step: int) -> str:
        return f"{step // 60:02}:{step % 60:02}"
