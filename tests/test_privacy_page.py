import re
from pathlib import Path

TESTS = Path(__file__).parent


def test_every_test_that_the_page_cites_exists():
    cited = set(re.findall(r"`(test_\w+)`", (TESTS.parent / "docs" / "privacy.md").read_text()))
    written = {name for file in TESTS.rglob("*.py") for name in re.findall(r"def (test_\w+)", file.read_text())}
    assert cited and cited <= written
