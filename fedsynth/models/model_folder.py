"""A model on disk, as data only."""

import json
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Self

import numpy as np
from pydantic import model_validator

from fedsynth.errors import Refusal
from fedsynth.models.model import Model, Provenance
from fedsynth.models.stored_arrays import read_arrays
from fedsynth.study.images import Images
from fedsynth.study.record import Record
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.sdv_metadata import sdv_metadata

FORMAT = 1
# Imported on use, so that sampling a mixture does not load torch.
GENERATORS = {
    "mixture": "fedsynth.models.mixture:Mixture",
    "pool": "fedsynth.models.pool:Pool",
    "chain": "fedsynth.models.chain:Chain",
    "decoders": "fedsynth.models.neural:Decoders",
    "gaussian images": "fedsynth.models.gaussian_images:GaussianImages",
    "decoded images": "fedsynth.models.decoded_images:DecodedImages",
}


class Manifest(Record):
    format: int
    generator: str
    provenance: Provenance
    encoding: Encoding
    images: Images | None = None

    @model_validator(mode="after")
    def _images_fit(self) -> Self:
        labelled = not self.images or self.encoding.sizes == [len(self.images.labels) + 1]
        if not labelled or bool(self.images) != self.generator.endswith("images"):
            raise ValueError("the generator and the encoding must fit the images")
        return self


def save_model(model: Model, folder: Path) -> None:
    manifest = Manifest(
        format=FORMAT,
        generator=model.generator.kind,
        provenance=model.provenance,
        encoding=model.encoding,
        images=model.images,
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    if not model.images:
        (folder / "sdv-metadata.json").write_text(sdv_metadata(model.encoding), encoding="utf-8")
    np.savez_compressed(folder / "arrays.npz", allow_pickle=False, **model.generator.arrays())


def load_model(path: str | PathLike[str]) -> Model:
    folder = Path(path, "model") if Path(path, "model").is_dir() else Path(path)
    if not (folder / "model.json").is_file():
        raise Refusal(f"{path} is not a model. Give the `model` folder that a run wrote.")
    try:
        content = json.loads((folder / "model.json").read_bytes())
        if content["format"] > FORMAT or content["generator"] not in GENERATORS:
            raise Refusal(f"{folder} was written by a newer fedsynth. Upgrade to open it.")
        manifest = Manifest.model_validate(content)
        manifest.encoding.check()
        generator = resolve_name(GENERATORS[manifest.generator])
        loaded = generator.from_arrays(read_arrays(folder / "arrays.npz"), manifest.images or manifest.encoding.sizes)
        return Model(manifest.encoding, loaded, manifest.provenance, manifest.images)
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise Refusal(f"The model in {folder} is damaged. Copy it again from its release.") from error
