"""The generator as an MLflow model. MLflow stores this file and runs it, so nothing is pickled."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import fedsynth


class Sampler(PythonModel):
    """Each input row asks for `rows` rows. It may give a `seed`; its other cells are conditions."""

    def load_context(self, context: PythonModelContext) -> None:
        self.model = fedsynth.load(context.artifacts["model"])

    def predict(self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        tables = []
        for request in pd.DataFrame(model_input).to_dict("records"):
            where = {name: value for name, value in request.items() if pd.notna(value)}
            rows, seed = int(where.pop("rows", 1)), where.pop("seed", None)
            drawn = self.model.sample(rows, where, None if seed is None else int(seed))
            tables.append(pd.DataFrame({"x": drawn["x"].tolist(), "y": drawn["y"]}) if self.model.images else drawn)
        return pd.concat(tables, ignore_index=True)


set_model(Sampler())
