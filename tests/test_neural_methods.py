"""Every neural method through real sites, on a small table in which two columns agree."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from studies import approved_run, dealt, write_study

import fedsynth
from fedsynth.errors import Refusal
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.schedules import Schedule
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.method import Context
from fedsynth.methods.neural.preparation import measured_layout
from fedsynth.models.centring import Centring
from fedsynth.models.layout import Architecture
from fedsynth.models.model import Model, Provenance
from fedsynth.models.model_folder import save_model
from fedsynth.models.modes import Modes
from fedsynth.models.networks import Decoder, vector_of
from fedsynth.models.private_critic import PrivateCritic
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.site import messages
from fedsynth.site.folder import SiteFolder
from fedsynth.site.learners.catalogue import DistanceLearner, VaeLearner
from fedsynth.site.learners.distances import column_distances
from fedsynth.site.messages import SiteNoise, Trained
from fedsynth.site.pseudonyms import pseudonyms
from fedsynth.study.loading import Overrides, load_study
from fedsynth.tables.cells import as_cells
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding

YES_NO = {"type": "category", "values": ["no", "yes"], "required": True}
COLUMNS = {"ill": YES_NO, "treated": YES_NO, "dose": {"type": "integer", "min": 0, "max": 500}}
SITES = ["site1", "site2"]


def table(rows=4000):
    rng = np.random.default_rng(0)
    ill = rng.choice(["no", "yes"], rows, p=[0.6, 0.4])
    dose = np.where(rng.random(rows) < 0.5, 0, rng.normal(300, 30, rows)).round().astype(int)
    return pd.DataFrame({"ill": ill, "treated": ill, "dose": dose})


def study_of(method, epsilon, **more):
    sites = {name: {"budget": {"epsilon": "off"}} for name in SITES}
    evaluation = {"holdout": 0, "target": "ill"}
    return {
        "sites": sites,
        "columns": COLUMNS,
        "method": method,
        "evaluation": evaluation,
        "privacy": {"epsilon": epsilon},
    } | more


def trained(run, record=lambda name, value: None):
    encoding = discover_schema(run.federation).encoding
    generator = chosen_method(run.record.study).train(run.federation, encoding, Context(run.rng("train"), record))
    return Model(encoding, generator, Provenance(method="", epsilon=1, delta=1e-6, unit="", outside_guarantee=()))


def agreement(model):
    made = model.sample(2000, seed=0)
    return (made.ill == made.treated).mean()


PRIVATE = [
    {"name": name, "rounds": 6, "steps": 20, "batch": 100}
    for name in ("fdp-ctgan", "dpgan", "ht-fed-gan", "sgde", "dpd-fvae")
]
SMALL = {"rounds": 6, "passes": 2, "batch": 100, "width": 32, "learning_rate": 3e-3}
OPEN = [
    {"name": "fed-tgan", **SMALL},
    *({"name": "fed-gan", "configuration": letter, **SMALL} for letter in "BCDE"),
    {"name": "fed-gan", "schedule": "serial", **SMALL, "passes": 1},
]


@pytest.mark.parametrize("method", PRIVATE, ids=lambda method: method["name"])
def test_a_private_method_learns_the_link_and_draws_the_noise_it_is_charged_for(start_run, monkeypatch, method):
    noises, clean = [], PrivateGradients._noise
    monkeypatch.setattr(
        PrivateGradients, "_noise", lambda self, like: noises.append((self._plan, clean(self, like))) or noises[-1][1]
    )
    run = start_run(dealt(table(), 2), **study_of(method, 8))
    assert agreement(trained(run)) > 0.65

    (plan,) = {plan for plan, _ in noises}
    assert torch.cat([noise.flatten() for _, noise in noises]).std().item() == pytest.approx(plan.multiplier, rel=0.02)
    for name in SITES:
        ledger = SiteFolder(name).ledger
        (entry,) = [entry for entry in ledger.entries() if "training" in entry.what]
        charged = entry.cost.curve[100] / plan.cost(run.federation.allowance, run.federation.terms.privacy).curve[100]
        assert entry.rounds == 6 and 6 <= charged < 6.5 and 7 < ledger.balance().spent.epsilon <= 8


@pytest.mark.parametrize("method", PRIVATE, ids=lambda method: method["name"])
def test_the_weights_learn_from_the_noisy_gradients_alone(start_run, monkeypatch, method):
    """If the noise is turned into a huge constant, rows have no say, and two tables give the same model."""
    monkeypatch.setattr(PrivateGradients, "_noise", lambda self, like: torch.full_like(like, 1e12))
    for name in ("randn", "randn_like", "rand_like"):
        real = getattr(torch, name)
        monkeypatch.setattr(torch, name, lambda *shape, real=real, **options: real(*shape, **options).fill_(0.5))
    seeded = np.random.default_rng
    monkeypatch.setattr(
        "fedsynth.site.learners.batches.Batches.public_conditions",
        lambda self, count: seeded(0).integers(2, size=count),
    )

    asked, sent = [], []
    first = start_run({"site1": table(600)}, **study_of(method | {"rounds": 1, "steps": 4}, 8))
    honest = first.federation.train
    monkeypatch.setattr(first.federation, "train", lambda *question: asked.append(question) or honest(*question))
    trained(first)
    ((question, _),) = asked
    for rows in (table(600), table(600).assign(treated="no")):
        federation = start_run({"site1": rows}, **study_of(method, 8)).federation
        torch.manual_seed(0)
        # Without its noisy size, which is paid for apart, each site makes as many fakes.
        in_clear = question.model_copy(update={"run": federation.run, "averaged": False, "count_rho": None})
        sent.append(federation.train(in_clear, Trained)["site1"].values)
    assert np.allclose(*sent, atol=1e-5)


@pytest.mark.parametrize("method", OPEN, ids=lambda method: method.get("configuration", method.get("schedule", "tgan")))
def test_an_open_gan_learns_the_link_and_its_model_opens_again(start_run, tmp_path, method):
    curves = set()
    model = trained(start_run(dealt(table(), 2), **study_of(method, "off")), lambda name, value: curves.add(name))
    save_model(model, tmp_path / "model")
    loaded = fedsynth.load(tmp_path / "model")
    assert agreement(loaded) > 0.65 and "loss" in curves
    assert loaded.sample(50, seed=1).equals(model.sample(50, seed=1))
    assert (loaded.sample(300, where={"ill": "yes"}).ill == "yes").all()


@pytest.mark.parametrize(("method", "stop"), [(PRIVATE[-1], 1), (PRIVATE[-1], 4), (PRIVATE[0], 4)])
def test_training_resumes_from_its_last_round_and_pays_for_each_once(tmp_path, method, stop):
    study, changes = write_study(tmp_path, dealt(table(), 2), **study_of(method, 8)), []

    def interrupt_once(name, value):
        changes.append(value)
        if len(changes) == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), approved_run(study, tmp_path / "out") as run:
        trained(run, interrupt_once)
    with approved_run(study, tmp_path / "out", resume=True) as run:
        assert agreement(trained(run, interrupt_once)) > 0.65
    assert len(changes) == 7 and changes[stop - 1] == changes[stop]
    assert SiteFolder("site1").ledger.entries()[-1].rounds == 6


def test_a_private_run_refuses_learners_without_noise_and_hides_whole_sites(start_run):
    run = start_run(dealt(table(), 2), **study_of("dpd-fvae", 8))
    federation = run.federation
    layout = measured_layout(federation, discover_schema(federation).encoding, numbers="bins", conditions="none")
    decoder = Architecture(layout=layout, latent=2, hidden=(200,))
    plain, shared = (
        VaeLearner(decoder=decoder, hidden=(4,), batch=10, learning_rate=1e-9, passes=0.01),
        vector_of(Decoder(decoder)),
    )
    unpaid = messages.AskRound(run=federation.run, sequence=9, learner=plain, inputs={"shared": shared})
    of_another_method = unpaid.model_copy(update={"learner": DistanceLearner(pooled=layout)})
    huge = unpaid.model_copy(update={"inputs": {"shared": shared + 1e7}})
    for question, reason in (
        (unpaid, "no differential"),
        (of_another_method, "not a question of"),
        (huge, "sane size"),
    ):
        assert reason.encode() in run.sites.exchange(messages.serialised(question))["site1"]

    update = Schedule(federation, plain, lambda *_: None).noisy_update(0, shared, SiteNoise(clip=3, rho=0.02))
    each_site = 2 * 3 / np.sqrt(2 * 0.02)
    assert update.std() == pytest.approx(each_site * np.sqrt(2) / 2, rel=0.08)


def test_central_privacy_says_when_there_are_too_few_sites(tmp_path):
    study = write_study(tmp_path, dealt(table(20), 2), **study_of({"name": "dpd-fvae", "privacy": "central"}, 10))
    with pytest.raises(Refusal, match=r"With 2 sites .* need \d+"):
        chosen_method(load_study([study], Overrides()))


def test_a_point_mass_and_a_bell_get_modes_of_their_own():
    edges = (0, 1, *range(200, 401, 10))
    weights = (500, 0, *(50 * np.exp(-((np.arange(205, 400, 10) - 300) ** 2) / 1800)))
    modes = Modes.fitted_to(
        QuantityCoding(name="x", scale=NumberScale(), edges=edges, weights=weights, cuts=(0, 2, 12, 22))
    )
    values = np.array([0, 0, 250, 300, 333, np.nan])
    chosen, offsets = modes.encode(values, np.random.default_rng(0))
    assert modes.steps_at(offsets)[np.arange(5), chosen[:5]].tolist() == values[:5].tolist()
    assert chosen[5] == len(modes.means) and modes.deviations[chosen[0]] < 0.2


def test_a_critic_sees_centred_rows_in_which_neighbouring_bins_are_alike(start_run):
    doses = table().assign(dose=np.random.default_rng(0).integers(500, size=4000))
    federation = start_run(dealt(doses, 2), **study_of("moments", "off")).federation
    layout = measured_layout(federation, discover_schema(federation).encoding, numbers="bins", conditions="none")
    seen = Centring(layout)(torch.eye(layout.width))
    assert Centring(layout)(torch.tensor([layout.shares])).abs().max() < 1e-6
    bins = seen[layout.starts[2] : -1]
    assert len(bins) >= 10 and (bins[1:] - bins[0]).norm(dim=1).diff().min() > 0


def test_private_gans_learn_a_link_that_no_site_shows_alone(start_run):
    rows = table(6000)
    tables = {"site1": rows[rows.ill == "no"], "site2": rows[rows.ill == "yes"][:900]}
    made = trained(start_run(tables, **study_of({"name": "dpgan", "rounds": 60}, 8))).sample(4000, seed=0)
    assert (made.ill == made.treated).mean() > 0.8 and (made.ill == "yes").mean() == pytest.approx(0.2, abs=0.07)


def test_a_site_makes_as_many_fakes_as_it_has_real_rows_however_many_labels(start_run, monkeypatch):
    batches, row_losses = [], PrivateCritic.row_losses
    monkeypatch.setattr(PrivateCritic, "row_losses", lambda *a: batches.append(len(a[2]) / len(a[1])) or row_losses(*a))
    columns = {"dose": COLUMNS["dose"], "ill": YES_NO | {"values": ["no", "yes", *map(str, range(400))]}}
    rows = table(10_000).assign(dose=np.arange(10_000) % 500)
    settings = study_of({"name": "fdp-ctgan", "rounds": 2, "batch": 2000}, 1) | {"columns": columns}
    trained(start_run({"site1": rows[:8000], "site2": rows[8000:]}, **settings))
    assert batches == pytest.approx([1] * 8, abs=0.25)


def test_a_site_is_as_far_from_the_pool_as_its_labels_are(start_run):
    federation = start_run(dealt(table(), 2), **study_of("moments", "off")).federation
    layout = measured_layout(federation, discover_schema(federation).encoding, numbers="bins", conditions="none")
    only_the_ill = np.tile(layout.starts + 1, (10, 1))
    ill = (table().ill == "yes").mean()
    middle = (1 + ill) / 2
    divergence = (np.log2(1 / middle) + ill * np.log2(ill / middle) + (1 - ill)) / 2
    assert column_distances(only_the_ill, layout)[0] == pytest.approx(np.sqrt(divergence), abs=1e-3)


def test_gtv_links_columns_held_at_different_sites_and_shows_no_key(start_run):
    marker = "zqx-marker-person"  # Long, or the journal's random bytes would hold it by chance.
    people = table(1500).assign(key=[f"{marker}{number}" for number in range(1500)])
    tables = {"site1": people[["key", "ill"]][100:], "site2": people[["dose", "ill", "treated", "key"]][::-1][50:]}
    vertical = {"site1": ["ill"], "site2": ["treated", "dose"]}
    settings = study_of({"name": "gtv", "steps": 600, "batch": 100}, "off", vertical=vertical)
    run = start_run(tables, **settings | {"privacy": {"epsilon": "off", "person": "key"}})
    model = trained(run)

    assert agreement(model) > 0.65 and round(run.federation.noisy_rows()) == 1350
    assert not model.sample(500).isna().any(axis=None)
    assert marker.encode() not in run.folder.journal.read_bytes()
    assert "pseudonym" in json.dumps(run.federation.outside_guarantee)


def test_pseudonyms_match_only_under_the_same_secret_in_the_same_run():
    def of(secret, run, keys=("a1", "b2")):
        return set(pseudonyms(as_cells(pa.table({"key": keys})), "key", secret, run))

    assert len(of(b"ours", "first") & of(b"ours", "first", ["b2", "c3"])) == 1
    assert not of(b"ours", "first") & (of(b"ours", "second") | of(b"a guess", "first"))


def test_a_site_that_forgot_rounds_of_unmasked_training_stops_the_run(tmp_path, home):
    study, ledger = write_study(tmp_path, dealt(table(), 2), **study_of(PRIVATE[3], 8)), home / "sites/site2/ledger.db"
    backups = []

    def back_up_then_crash(name, value):
        backups.append(ledger.read_bytes())
        if len(backups) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), approved_run(study, tmp_path / "out") as run:
        trained(run, back_up_then_crash)
    ledger.write_bytes(backups[0])
    with pytest.raises(Refusal, match="site2 has forgotten"), approved_run(study, tmp_path / "out", resume=True) as run:
        trained(run)
