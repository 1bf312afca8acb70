"""mlflow.yaml."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from fedsynth.home import home
from fedsynth.study.record import Record
from fedsynth.study.settings_file import read_yaml, validated


class Dashboard(Record):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = 5000


class TrackingSettings(Record):
    experiment: str = "fedsynth"
    tracking_uri: str | None = None
    ui: Dashboard = Dashboard()

    @classmethod
    def find(cls) -> "TrackingSettings":
        for path in (Path("mlflow.yaml"), home() / "mlflow.yaml"):
            if path.exists():
                return validated(cls, read_yaml(path), str(path))
        return cls()

    @property
    def uri(self) -> str:
        return self.tracking_uri or f"sqlite:///{home() / 'mlflow.db'}"

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def artifact_root(self) -> str | None:
        """A server keeps artifacts itself."""
        return None if self.is_server else (home() / "artifacts").as_uri()
