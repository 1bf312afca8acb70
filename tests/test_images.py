import json

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pictures import IMAGES, LABELS, bars, image_study, told_by_direction
from studies import approved_run

import fedsynth
from fedsynth.cli.sample import sample
from fedsynth.evaluation.images import Labelled, frechet_distance, image_evidence
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.flows.synthesis import synthesise
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.method import Context
from fedsynth.models.classifiers import ExactPredictions, image_classifier, image_inputs, trained_on_images
from fedsynth.models.gaussian_images import GaussianImages
from fedsynth.models.model import Model, Provenance
from fedsynth.models.model_folder import save_model
from fedsynth.models.networks import vector_of
from fedsynth.queries.images import Clusters, ClusterScatters, ClusterSums, ResidualNorms, Tones
from fedsynth.queries.query import Rows
from fedsynth.study.images import Images
from fedsynth.tables.cells import as_cells
from fedsynth.tables.pixels import TONE_EDGES, with_pixels
from fedsynth.tasks.tracking import open_experiment
from fedsynth.tasks.tracking_settings import TrackingSettings

SPEC = Images(**IMAGES)


def trained(folder, x, y, **study):
    with approved_run(image_study(folder, x, y, **study), folder / "out") as run:
        encoding, terms = discover_schema(run.federation).encoding, run.record.study
        generator = chosen_method(terms).train(run.federation, encoding, Context(run.rng(""), lambda *_: None))
    made = Provenance(method="", epsilon=1, delta=1e-6, unit="", outside_guarantee=())
    save_model(Model(encoding, generator, made, terms.images), folder / "model")
    return fedsynth.load(folder / "model")


def test_the_flow_releases_images_with_their_evidence(tmp_path, servers):
    outcome = synthesise([image_study(tmp_path, *bars(3000), privacy={"epsilon": 3})], tmp_path / "out")
    made = np.load(tmp_path / "out" / "synthetic.npz")
    assert made["x"].dtype == np.uint8 and made["x"].shape[1:] == (12, 10) and abs(len(made["y"]) - 3000) < 300
    assert (told_by_direction(made["x"]) == made["y"]).mean() > 0.9
    assert (tmp_path / "out" / "report.html").read_text().count("data:image/png") == 2
    assert outcome.statement.cumulative_epsilon == pytest.approx(3, abs=0.01)

    own = json.loads((outcome.site_results["site1"] / "evaluation.json").read_text())
    assert own["scores"]["accuracy"] > 0.9 and own["scores"]["frechet"] > 0 and "membership" in own["attacks"]
    assert "sums that show how images vary" in (outcome.site_results["site1"] / "report.html").read_text().lower()
    client, experiment = open_experiment(TrackingSettings.find())
    assert client.get_run(outcome.mlflow_run).data.metrics["pooled/accuracy"] > 0.75
    served = mlflow.pyfunc.load_model(client.search_logged_models([experiment])[0].artifact_location)
    assert served.predict(pd.DataFrame({"rows": [2], "label": ["down"]})).y.tolist() == ["down"] * 2

    sample(tmp_path / "out", 50, tmp_path / "more.npz", ["label=down"], seed=1)
    again = fedsynth.load(tmp_path / "out").sample(50, {"label": "down"}, seed=1)
    assert set(again["y"]) == {"down"} and (np.load(tmp_path / "more.npz")["x"] == again["x"]).all()
    with pytest.raises(fedsynth.Refusal, match=r"one of \.npz"):
        sample(tmp_path / "out", 50, tmp_path / "more.csv")


@pytest.mark.parametrize("contrast", [1, 0.1])
def test_clips_follow_the_images_at_skewed_sites_and_in_colour(tmp_path, contrast):
    x, y = bars(3000, colour=True)
    x, order = (100 + contrast * (x - 100.0)).round().astype(np.uint8), np.argsort(y)
    made = trained(tmp_path, x[order], y[order], privacy={"epsilon": 50}).sample(2000)
    assert (told_by_direction(made["x"]) == made["y"]).mean() > 0.9
    assert made["x"].mean((0, 1, 2)) == pytest.approx(x.mean((0, 1, 2)), abs=8)
    assert made["x"].std((0, 1, 2))[0] == pytest.approx(x.std((0, 1, 2))[0], rel=0.35)


@pytest.mark.parametrize(("sigmas", "white"), [(4, 0), (10, 0.1)])
def test_noise_in_an_empty_tone_does_not_speckle_faint_images(sigmas, white):
    rng, axes = np.random.default_rng(0), np.eye(120, dtype=np.float32)
    faint = GaussianImages(
        np.full((12, 10, 1), 0.4, np.float32), axes, np.ones((1, 1)), 0 * axes[None, :1], axes[None, None] / 40, None
    )
    measured = np.histogram(rng.normal(102, 5, 10_000), TONE_EDGES)[0] / 10_000 * (1 - white)
    measured[-1] = sigmas * 0.01
    made = faint.toned(measured[None], 0.01, rng).paint(np.zeros(500, int), rng)
    assert (made > 200).mean() == pytest.approx(white, rel=0.2)


@pytest.mark.parametrize("method", [{"name": "moments"}, {"name": "dpd-fvae", "rounds": 1, "steps": 1}])
def test_a_damaged_model_is_refused(tmp_path, method):
    trained(tmp_path, *bars(60), method=method)
    whole = dict(np.load(tmp_path / "model" / "arrays.npz"))
    for name in whole.keys() - {"architecture"}:
        array = whole[name]
        for damaged in (array[..., 1:], array[None], array.sum(), array * np.nan)[: 3 + (array.dtype.kind == "f")]:
            np.savez(tmp_path / "model" / "arrays.npz", **whole | {name: damaged})
            with pytest.raises(fedsynth.Refusal, match="damaged"):
                fedsynth.load(tmp_path / "model")


def test_only_labels_that_are_both_declared_and_held_come_out(tmp_path):
    x, y = bars(3000)
    x[::2], y[::2] = 255, "else"
    model = trained(tmp_path, x, y, privacy={"epsilon": "off"}, images=IMAGES | {"labels": [*LABELS, "never"]})
    made = model.sample(3000)
    assert set(made["y"]) == set(LABELS) and made["x"].mean() == pytest.approx(x[1::2].mean(), abs=5)
    with pytest.raises(fedsynth.Refusal, match="never gives"):
        model.sample(1, {"label": "never"})


def test_a_handful_of_images_gives_a_model(tmp_path):
    assert trained(tmp_path, *bars(6), privacy={"epsilon": 0.1}).sample(5)["x"].shape == (5, 12, 10)


@pytest.mark.parametrize(
    ("method", "epsilon"),
    [
        ({"name": "fed-cvae", "rounds": 4, "batch": 20}, "off"),
        ({"name": "sgde", "rounds": 3, "steps": 25, "batch": 100}, 50),
        ({"name": "dpd-fvae", "rounds": 8, "steps": 10, "batch": 100}, 50),
        ({"name": "fed-gan", "rounds": 24, "batch": 50, "width": 32}, "off"),
    ],
    ids=lambda value: isinstance(value, dict) and value["name"],
)
def test_neural_methods_draw_what_the_label_says(tmp_path, method, epsilon):
    made = trained(tmp_path, *bars(1500), method=method, privacy={"epsilon": epsilon}).sample(500)
    assert (told_by_direction(made["x"]) == made["y"]).mean() > 0.75


def test_a_method_for_tables_is_refused_before_it_spends(tmp_path):
    with pytest.raises(fedsynth.Refusal, match="cart is for tables"):
        trained(tmp_path, *bars(30), method="cart", privacy={"epsilon": "off"})


@given(st.integers(0, 10**6), st.sampled_from([0, 255, 77]), st.sampled_from([*LABELS, "", "new"]), st.floats(0.01, 50))
def test_one_image_moves_no_sum_past_its_sensitivity(seed, tone, label, clip):
    """The centres are all but equal, so that any rounding would move other images between them."""
    rng, (x, y) = np.random.default_rng(seed), bars(40, seed)
    centres = rng.normal(size=(2, 1, 7)) + 1e-15 * rng.normal(size=(2, 3, 7))
    clusters = Clusters(images=SPEC, axes=rng.normal(size=(7, 30)), centres=centres)
    more = np.concatenate([np.full((1, 12, 10), tone, np.uint8), x]), [label, *y]
    rows = [Rows(with_pixels(as_cells(pa.table({"label": y})), x[..., None])) for x, y in ((x, list(y)), more)]
    for query in (
        ResidualNorms(clusters=clusters),
        ClusterSums(clusters=clusters, clip=clip, count_weight=1),
        ClusterScatters(clusters=clusters, clip=clip),
        Tones(images=SPEC),
    ):
        before, after = map(query.total, rows)
        assert len(before) == query.entries and np.linalg.norm(after - before) <= query.sensitivity * (1 + 1e-9)


def test_exact_predictions_are_the_networks_own():
    torch.manual_seed(0)
    inputs, network = image_inputs(bars(300)[0][..., None]), image_classifier(SPEC).eval()
    network[-1].bias.data -= network(inputs).detach().mean(0)
    assert (ExactPredictions(network)(inputs) == network(inputs).argmax(1).numpy()).mean() > 0.95


def test_copies_fail_the_verdict_and_fresh_images_pass():
    def labelled(count, seed):
        x, y = bars(count, seed)
        return Labelled(x[..., None], (y == "down").astype(int), np.ones(count, bool))

    real, held_out, fresh = labelled(900, 1), labelled(300, 2), labelled(900, 3)
    weights = vector_of(trained_on_images(SPEC, fresh.pixels, fresh.labels))
    stream = torch.get_rng_state()
    honest = image_evidence(SPEC, real, held_out, fresh, weights)
    assert torch.equal(torch.get_rng_state(), stream)
    assert honest.verdict.word == "pass" and honest.scores["accuracy"] > 0.98
    fresh.pixels[:90] = real.pixels[:90] + 1
    assert image_evidence(SPEC, real, held_out, fresh, weights).verdict.word == "fail"
    assert frechet_distance(SPEC, real.pixels, real.pixels) == pytest.approx(0, abs=1e-3)
    assert frechet_distance(SPEC, real.pixels, real.pixels // 2) > 10 * honest.scores["frechet"]
