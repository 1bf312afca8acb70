"""The reports in a real browser."""

import shutil

import pytest
from compared import COLUMNS, cells
from playwright.sync_api import sync_playwright
from studies import dealt, independent_model, patients

from fedsynth.federation.holdout import pooled_evidence
from fedsynth.federation.statement import statement_of
from fedsynth.report.comparison_page import Contender, comparison_files
from fedsynth.report.release_page import release_page

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

NAME = '<img src="http://127.0.0.1:9/name">'
LABEL = "</svg><script>document.title='run'</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def pages(start_run, tmp_path):
    table = patients(6000, columns=COLUMNS).replace("geriatrics", LABEL).rename(columns={"sex": NAME})
    evaluation = {"holdout": 0.3, "target": NAME, "keys": ["age", "smoker"], "sensitive": [NAME]}
    run = start_run(dealt(table, 2), name=LABEL, privacy={"epsilon": 5}, evaluation=evaluation)
    model = independent_model(run)
    made = cells(model.sample(4000).astype("string"))
    pooled = pooled_evidence(run.federation, made, model.encoding)
    run.federation.site_scores(made, model.encoding)
    statement = statement_of(run.record.id, run.federation, notes=[NAME])
    files = comparison_files([Contender(statement, pooled.scores)])
    for name, content in (files | {"release.html": release_page(statement, pooled, 4000)}).items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    site = run.sites.results(run.record.id)["site1"] / "report.html"
    return {"release": tmp_path / "release.html", "site": site, "comparison": tmp_path / "comparison.html"}


def test_pages_are_self_contained_and_show_users_text_as_text(pages):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        for kind, path in pages.items():
            page, events = browser.new_page(viewport={"width": 1280, "height": 800}), []
            page.on("request", lambda request, events=events: events.append(request.url))
            page.on("console", lambda message, events=events: events.append(message.text))
            page.goto(path.as_uri())
            assert events == [path.as_uri()] and page.locator("script, img").count() == 0
            assert page.title().startswith(LABEL) and page.locator("svg circle").count() >= 4
            if kind != "comparison":
                assert NAME in page.inner_text(".columns") and LABEL in page.inner_text(".columns")
                headings = [
                    "Guaranteed for one row: epsilon 5",
                    "Good for",
                    "Not good for",
                    "What was spent",
                    "Assumptions",
                ]
                for heading in headings + ["Disclosure risk: "] * (kind == "site"):
                    assert (
                        page.locator(f'.lead:has-text("{heading}"), h3:text-is("{heading}")').bounding_box()["y"] < 760
                    )
            page.set_viewport_size({"width": 400, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
