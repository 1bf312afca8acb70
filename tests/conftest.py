from contextlib import ExitStack
from itertools import count
from uuid import uuid4

import pytest
from hypothesis import settings
from studies import approved_run, write_study

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
# For a deeper search: pytest --hypothesis-profile thorough
settings.register_profile("thorough", deadline=None, max_examples=2000, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has its own ledgers and MLflow store, and works in its own folder."""
    monkeypatch.setenv("FEDSYNTH_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def start_run(tmp_path):
    """Start a run on the real masked, noised path, without Prefect or MLflow."""
    numbers = count()
    with ExitStack() as runs:

        def start(tables, **study):
            folder = tmp_path / f"study{next(numbers)}"
            return runs.enter_context(approved_run(write_study(folder, tables, **study), folder / "out"))

        yield start


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    """One Prefect server for all tests that call flows in this process."""
    from fedsynth.tasks.orchestration import prefect_server

    folder = tmp_path_factory.mktemp("prefect")
    with ExitStack() as server:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FEDSYNTH_HOME", str(folder))
            patch.delenv("PREFECT_API_URL", raising=False)
            server.enter_context(prefect_server())
        yield folder


@pytest.fixture
def servers(prefect_home, tmp_path):
    """Prefect's server, and a new experiment in one MLflow database, which takes seconds to create."""
    (tmp_path / "mlflow.yaml").write_text(f"tracking_uri: sqlite:///{prefect_home}/mlflow.db\nexperiment: {uuid4()}")
