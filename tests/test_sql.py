"""A query gives the table that a file gives, and its URL reaches no message and no store."""

import os
import shutil
import subprocess
import tempfile
import traceback
from pathlib import Path

import pytest
import sqlalchemy
from studies import approved_run, read

from fedsynth.errors import CheckFailed, Refusal
from fedsynth.study.loading import Overrides, load_study

PASSWORD = "Zqx-password"
QUERY = "SELECT ward, weight, seen, visits FROM stays WHERE ward NOT LIKE '%:x%' ORDER BY ward"


@pytest.fixture(scope="module")
def postgres():
    """A server of its own, on a socket in a new folder."""
    programs = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(programs[0]).with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "-U", "holder", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8")
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} -c listen_addresses=''")
        yield f"postgresql://holder:{PASSWORD}@/postgres?host={folder}"
        run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, monkeypatch):
    url = "sqlite:///site.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as database:
        database.exec_driver_sql("DROP TABLE IF EXISTS stays")
        database.exec_driver_sql("CREATE TABLE stays (ward TEXT, weight NUMERIC(5, 1), seen DATE, visits INTEGER)")
        database.exec_driver_sql("INSERT INTO stays VALUES ('007', 61.5, '2020-03-14', 2), ('NA', NULL, NULL, NULL)")
    monkeypatch.setenv("SITE_URL", url)
    return url


def queried(query):
    return read(None, sql={"url_env": "SITE_URL", "query": query})


def failure_of(query):
    with pytest.raises(CheckFailed) as failure:
        queried(query)
    assert PASSWORD not in failure.value.for_holder + "".join(traceback.format_exception(failure.value))
    return failure.value.for_holder


def test_a_query_gives_text_cells_and_changes_nothing(url):
    assert "nowhere" in failure_of("SELECT * FROM nowhere")
    assert "no rows" in failure_of("SELECT * FROM stays WHERE visits > 9")
    assert "failed" in failure_of("DELETE FROM stays")
    expected = {"ward": ["007", "NA"], "weight": ["61.5", ""], "seen": ["2020-03-14", ""], "visits": ["2", ""]}
    assert queried(QUERY) == expected


def test_a_run_stores_no_url(url, home):
    Path("study.yaml").write_text(f'sites: {{a: {{sql: {{url_env: SITE_URL, query: "{QUERY}"}}}}}}')
    with approved_run(Path("study.yaml"), Path("out")) as run:
        assert list(run.federation.terms.columns) == ["ward", "weight", "seen", "visits"]
        assert not [path for path in home.rglob("*") if path.is_file() and url.encode() in path.read_bytes()]


def test_a_wrong_password_is_not_repeated(postgres, monkeypatch):
    monkeypatch.setenv("SITE_URL", postgres.replace(PASSWORD, f"{PASSWORD}2"))
    assert "cannot reach the database in SITE_URL" in failure_of(QUERY)


@pytest.mark.parametrize("url", ["", f"holder:{PASSWORD}", f"nothing://holder:{PASSWORD}@/stays"])
def test_a_malformed_url_is_not_repeated(url, monkeypatch):
    monkeypatch.setenv("SITE_URL", url)
    assert "SITE_URL" in failure_of(QUERY)


@pytest.mark.parametrize("site", ["{data: URL}", "{sql: {url_env: URL, query: x}}", "{sql: URL}", None])
def test_a_url_in_the_wrong_place_is_not_repeated(site):
    url = f"postgresql://holder:{PASSWORD}@/stays"
    Path("study.yaml").write_text(f"sites: {{a: {site}}}".replace("URL", f'"{url}"'))
    with pytest.raises(Refusal, match="sql") as refusal:
        load_study([Path("study.yaml" if site else url)], Overrides())
    assert PASSWORD not in str(refusal.value)
