"""Times of day, to the minute."""

import re

TIME = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?(?P<hour>\d\d?)(?:[:h](?P<minute>[0-5]\d)(?::[0-5]\d(?:\.\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?|Z|[+-]\d\d:?\d\d)?",
    re.I | re.A,
)
LAST = 24 * 60 - 1


class ClockTimes:
    bounds = "00:00", "23:59"

    @property
    def sdv(self) -> dict[str, str]:
        return {"sdtype": "datetime", "datetime_format": "%H:%M"}

    def step(self, text: str) -> int | None:
        """The clock's own reading, whatever its zone. 24:00 is the day's last minute."""
        if not ((found := TIME.fullmatch(text)) and (found["minute"] or found["half"])):
            return None
        hour, minute, half = int(found["hour"]), int(found["minute"] or 0), (found["half"] or "").lower()
        if half:
            return 60 * (hour % 12 + 12 * (half == "p")) + minute if hour <= 12 else None
        return min(60 * hour + minute, LAST) if 60 * hour + minute <= LAST + 1 else None

    def text(self, step: int) -> str:
        return f"{step // 60:02}:{step % 60:02}"
