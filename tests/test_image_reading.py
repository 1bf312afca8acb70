import os
import sys
from zipfile import ZipFile

import numpy as np
import pytest
from pictures import IMAGES, bars, image_study, save_as_files
from PIL import Image
from typer.testing import CliRunner

from fedsynth.cli.app import app
from fedsynth.errors import CheckFailed, Refusal
from fedsynth.federation.embedded import EmbeddedSites
from fedsynth.study.images import Images
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.sites import SiteSettings
from fedsynth.tables.reading import read_images_of_any_size, read_source

X, Y = bars(12)
ORDER = np.argsort(Y, kind="stable")


def read(path, **images):
    source = read_source(SiteSettings(data=path), Images(**IMAGES | images))
    return source.pixels, source.table["label"].to_pylist()


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": Y},
        {"x": X / 255, "y": Y},
        {"x": X.astype(np.float16), "y": Y, "names": np.arange(12)},
        {"x": X.astype(np.float32), "y": Y.astype("S")},
        {"x": X.astype(int)[..., None], "y": Y[:, None]},
        {"x": X[:, None], "y": np.char.add(Y, " ")},
        {"x": X.reshape(12, -1), "y": Y},
        {"x": np.stack([X] * 3, 3), "y": Y},
        {"x": np.stack([X] * 3, 1), "y": Y},
        {"x_train": X, "y_train": Y, "x_test": X[:1], "y_test": Y[:1]},
        {"train_images": np.asfortranarray(X), "train_labels": Y},
    ],
)
def test_arrays_as_people_save_them_read_alike(tmp_path, arrays):
    np.savez_compressed(tmp_path / "a.npz", **arrays)
    pixels, labels = read(tmp_path / "a.npz")
    assert (pixels[..., 0] == X).all() and labels == list(Y)


@pytest.mark.parametrize("y", [[0, 1, 1], [0.0, 1.0, 1.0], [[1, 0], [0, 1], [0, 1]]])
def test_numbered_labels_read_alike(tmp_path, y):
    np.savez(tmp_path / "a.npz", x=X[:3], y=y)
    assert read(tmp_path / "a.npz")[1] == ["0", "1", "1"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"pictures": X}, "Save the images as `x`"),
        ({"x": X, "y": Y[1:]}, "one label for each image"),
        ({"x": X[:0], "y": Y[:0]}, "one label for each image"),
        ({"x": X.transpose(0, 2, 1), "y": Y}, "12 high and 10 wide"),
        ({"x": X / 127 - 1, "y": Y}, "Rescale"),
        ({"x": X / 50, "y": Y}, "Rescale"),
        ({"x": X * np.nan, "y": Y}, "Rescale"),
        ({"x": X, "y": Y.astype(object)}, 'Python objects in "y"'),
    ],
)
def test_unusable_arrays_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(CheckFailed) as failure:
        read(tmp_path / "a.npz")
    assert message in failure.value.for_holder


def test_one_pixel_does_not_decide_the_scale(tmp_path):
    x = X / 255
    x[0, 0, :2] = 1.02, -0.01
    np.savez(tmp_path / "a.npz", x=x, y=Y)
    assert (read(tmp_path / "a.npz")[0][1:, ..., 0] == X[1:]).all()
    np.savez(tmp_path / "a.npz", x=X.astype(int) * 16, y=Y)
    assert (
        read_source(SiteSettings(data=tmp_path / "a.npz", white=255 * 16), Images(**IMAGES)).pixels[..., 0] == X
    ).all()


def test_an_array_of_ids_is_noticed_in_any_shape_and_spelling(tmp_path):
    x, y = bars(120)

    def inspected(**study):
        path = image_study(tmp_path, x, y, sites=1, **study)
        np.savez(tmp_path / "site1.npz", x_train=x, y_train=y, Patient_ID=np.arange(120)[:, None] // 3)
        return EmbeddedSites(load_study([path], Overrides())).inspect()

    assert "looks like an id and repeats" in inspected().problems[0]
    assert "80 rows are beyond" in " ".join(inspected(privacy={"person": "patient_id"}).notes)


def on_its_side(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(path, exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        *(lambda image, path, mode=mode: image.convert(mode).save(path) for mode in ("L", "RGB", "RGBA", "LA", "P")),
        lambda image, path: Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save(path),
        lambda image, path: (path.unlink(), image.save(path.with_suffix(".PNG"))),
        on_its_side,
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, save):
    folder = save_as_files(tmp_path / "site", X, Y)
    for path in list(folder.rglob("*.png")):
        save(Image.open(path).copy(), path)
    for litter in (".DS_Store", "across/._000.png", "across/Thumbs.db"):
        (folder / litter).write_text("litter")
    pixels, labels = read(folder)
    assert (pixels[..., 0] == X[ORDER]).all() and labels == list(Y[ORDER])


def test_twelve_bits_in_files_of_sixteen_are_noted_and_scaled_by_white(tmp_path):
    folder = save_as_files(tmp_path / "site", X.astype(np.uint16) * 16, Y)
    assert "give the site `white`" in read_source(SiteSettings(data=folder), Images(**IMAGES)).notes[0]
    scaled = read_source(SiteSettings(data=folder, white=255 * 16), Images(**IMAGES))
    assert (scaled.pixels[..., 0] == X[ORDER]).all() and not scaled.notes


def test_a_first_file_in_grey_leaves_the_others_their_colour(tmp_path):
    x, y = bars(12, colour=True)
    first = min(save_as_files(tmp_path / "site", x, y).rglob("*.png"))
    Image.open(first).convert("L").save(first)
    assert (read_images_of_any_size(tmp_path / "site", None).pixels[1:] == x[ORDER][1:]).all()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_folders_named_in_another_encoding_stay_apart(tmp_path):
    for name in (b"M\xf6ller", b"M\xfcller"):
        save_as_files(tmp_path / "site" / "down", X[:1], [os.fsdecode(name)])
    assert len(set(read_images_of_any_size(tmp_path / "site", "patient").table["patient"].to_pylist())) == 2


def test_an_archive_may_hold_other_files_and_a_damaged_one_is_explained(tmp_path):
    np.savez_compressed(path := tmp_path / "a.npz", x=X, y=Y)
    with ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "bars")
    assert read(path)[1] == list(Y)
    path.write_bytes(path.read_bytes()[:60] + b"\xff" * 30 + path.read_bytes()[90:])
    with pytest.raises(CheckFailed) as failure:
        read(path)
    assert "is damaged" in failure.value.for_holder


def test_colour_jpegs_are_read(tmp_path):
    x, y = bars(12, colour=True)
    pixels, _ = read(save_as_files(tmp_path / "site", x, y, ".jpg"), channels=3)
    assert pixels.mean((1, 2)) == pytest.approx(x[ORDER].mean((1, 2)), abs=6)


def test_the_local_check_names_every_bad_file(tmp_path):
    study, folder = image_study(tmp_path, X, Y, sites=1), save_as_files(tmp_path / "files", X, Y)
    study.write_text(study.read_text().replace("site1.npz", "files"))
    (folder / "down" / "cut.png").write_bytes(next(folder.rglob("*.png")).read_bytes()[:60])
    (folder / "down" / "text.jpg").write_text("no image")
    Image.new("L", (30, 20)).save(folder / "down" / "large.png")
    Image.new("RGBA", (10, 12)).save(folder / "across" / "clear.png")
    Image.new("L", (10, 12)).save(folder / "loose.png")
    told = CliRunner().invoke(app, ["check", str(study)]).exception.for_holder
    for words in ('"down/cut.png", "down/text.jpg"', '20 high and 30 wide, not 12 and 10: "down/large.png"'):
        assert words in told
    assert "across/clear.png" in told and "loose.png" in told


def test_a_folder_for_each_person_needs_a_unit(tmp_path):
    for person in range(4):
        for number in range(3):
            (folder := tmp_path / "files" / "down" / f"p{person}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(X[number]).save(folder / f"{number}.png")

    def inspected(**study):
        path = image_study(tmp_path, X, Y, sites=1, **study)
        path.write_text(path.read_text().replace("site1.npz", "files"))
        return EmbeddedSites(load_study([path], Overrides())).inspect()

    assert "privacy: {person: subfolder}" in inspected().problems[0]
    assert "8 rows are beyond" in inspected(privacy={"person": "patient"}).notes[0]


def test_images_and_tables_are_not_mistaken_for_each_other(tmp_path):
    study = image_study(tmp_path, X, Y, columns={"age": "integer"})
    with pytest.raises(Refusal, match="takes the place of `columns`"):
        load_study([study], Overrides())
    with pytest.raises(CheckFailed) as failure:
        read_source(SiteSettings(data=tmp_path / "site1.npz"))
    assert "declares `images:" in failure.value.for_holder
