"""MNIST through the whole command at five sites, or the published experiments with hundreds of clients."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.crowd import crowd, rows_of
from fedsynth.demo.partitioning import Dealing, write_partition
from fedsynth.evaluation.images import Labelled, accuracy, frechet_distance
from fedsynth.methods.augmentation import Experiment
from fedsynth.models.classifiers import trained_on_images
from fedsynth.models.networks import vector_of
from fedsynth.report.augmentation_page import learning_plot
from fedsynth.report.pages import rendered
from fedsynth.study.images import Images
from fedsynth.study.settings_file import read_yaml

MNIST = Images(size=(28, 28), labels=tuple("0123456789"))
DELTA, VALIDATION = 1e-5, 6000
BETAS = {"even": None, "skewed": 0.1}


def scores(made, test) -> dict:
    x, test_x = made["x"][..., None], test[0][..., None]
    weights = vector_of(trained_on_images(MNIST, x, made["y"]))
    right = accuracy(MNIST, weights, Labelled(test_x, test[1], np.ones(len(test_x), bool)))
    return {"accuracy": 100 * right, "frechet": frechet_distance(MNIST, test_x, x[: len(test_x)])}


def five_sites(options, train, test):
    with TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["FEDSYNTH_HOME"] = str(scratch / "home")
        np.savez(scratch / "mnist.npz", x=train[0], y=train[1])
        for split in options.splits:
            dealing = Dealing(5, BETAS[split], np.random.default_rng(0))
            study, _ = write_partition(scratch / "mnist.npz", scratch / split, dealing, None, None)
            for method, epsilon, run in product(options.methods, options.epsilons, range(options.runs)):
                name, *settings = method.split(":")
                choice = {"name": name} | dict(setting.split("=") for setting in settings)
                study.write_text(json.dumps(read_yaml(study) | {"method": choice}))
                out, began = scratch / f"{split}-{method}-{epsilon}-{run}", time.perf_counter()
                command = ["run", study, "--epsilon", epsilon, "--delta", str(DELTA), "--out", out]
                subprocess.run([Path(sys.executable).with_name("fedsynth"), *command], check=True, stdout=sys.stderr)
                found = {"seconds": time.perf_counter() - began} | scores(np.load(out / "synthetic.npz"), test)
                yield {"setting": f"{method}, epsilon {epsilon}, {split}"} | found


def decoder_only(options, train, test):
    """Pfitzner and Arnrich's setting: 500 even clients, epsilon 10."""
    owners = Dealing(500, None, np.random.default_rng(0)).site_of_each(train[1])
    settings = {"central": {"rounds": 20}, "local": {"rounds": 10, "steps": 3, "batch": 60}}
    for privacy, encoder, _ in product(settings, ("site", "shared"), range(options.runs)):
        method = {"name": "dpd-fvae", "privacy": privacy, "encoder": encoder, **settings[privacy]}
        began = time.perf_counter()
        with crowd(*train, owners, rows_of(*test), method=method, privacy={"epsilon": 10, "delta": DELTA}) as clients:
            made = clients.model().sample(len(owners))
        found = {"seconds": time.perf_counter() - began} | scores(made, test)
        yield {"setting": f"{privacy}, encoder {encoder}"} | found


def augmentation(options, train, test):
    """The poster's setting: binarised digits, 100 clients, a federated CVAE, no privacy."""
    train, test = ((np.where(x > 127, 255, 0).astype(np.uint8), y) for x, y in (train, test))
    study = {"method": "fed-cvae", "privacy": {"epsilon": "off"}, "augmentation": {"top_ups": [100, 500]}}
    for beta, _ in product((0.1, 0.5, 10), range(options.runs)):
        owners = Dealing(100, beta, np.random.default_rng(0)).site_of_each(train[1])
        with crowd(*train, owners, rows_of(*test), **study) as clients:
            experiment = Experiment(clients, clients.model(), np.random.default_rng(), rho=1.0)
            curves = [experiment.curve(way, lambda *_: None) for way in experiment.ways]
        plot = learning_plot(curves, "accuracy")
        plot = replace(plot, y=replace(plot.y, title=f"Accuracy, beta {beta:g}"))
        (options.plots / f"augmentation-beta-{beta:g}.svg").write_text(rendered("plot.html", plot=plot))
        for curve in curves:
            points = {f"round {number}": 100 * found.value for number, found in curve.scores["accuracy"].items()}
            yield {"setting": f"beta {beta:g}, {curve.title}"} | points


def main() -> None:
    def listed(text: str) -> list[str]:
        return text.split(",")

    experiments = {"five-sites": five_sites, "decoder-only": decoder_only, "augmentation": augmentation}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with mnist/mnist.npz")
    parser.add_argument("experiment", choices=experiments)
    parser.add_argument("--methods", type=listed, default="moments", help="for five-sites")
    parser.add_argument("--epsilons", type=listed, default="1,10", help="for five-sites")
    parser.add_argument("--splits", type=listed, default="even,skewed", help="for five-sites")
    parser.add_argument("--runs", type=int, default=1, help="runs of each setting")
    parser.add_argument("--validate", action="store_true", help="score on training images set aside, not the test set")
    parser.add_argument("--plots", type=Path, default=".", help="where augmentation's plots go")
    options = parser.parse_args()

    with np.load(options.data / "mnist" / "mnist.npz") as mnist:
        train, test = ((mnist[f"x_{part}"], mnist[f"y_{part}"].astype(int)) for part in ("train", "test"))
    if options.validate:
        train, test = tuple(part[:-VALIDATION] for part in train), tuple(part[-VALIDATION:] for part in train)
    rows = []
    for row in experiments[options.experiment](options, train, test):
        print(row, file=sys.stderr, flush=True)
        rows.append(row)
    print(pd.DataFrame(rows).groupby("setting", sort=False).mean().round(2).to_string())


if __name__ == "__main__":
    main()
