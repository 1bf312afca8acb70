"""The one DP-SGD step, and what it is charged."""

import math
from pkgutil import resolve_name

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from opacus import GradSampleModule
from opacus.accountants.analysis.rdp import compute_rdp

from fedsynth.models.classifiers import row_classifier
from fedsynth.models.layout import Architecture, Layout
from fedsynth.models.networks import load_vector, perceptron, vector_of
from fedsynth.privacy import private_gradients
from fedsynth.privacy.accounting import ORDERS, Allowance
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.queries.query import Rows
from fedsynth.site.learners.catalogue import ClassifierLearner, GanLearner, VaeLearner
from fedsynth.study.study import Privacy, Terms
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import as_cells
from fedsynth.tables.encoding import Encoding

QUIET = DpSgd.model_construct(rate=0.1, multiplier=0.0, steps=1)


def network(widths=(6, 8, 3)):
    torch.manual_seed(0)
    return perceptron(widths).cpu()


def gradient(rows, plan=QUIET, widths=(6, 8, 3), parts=1):
    net = network(widths)
    PrivateGradients(plan, [net]).set(0.1 * net(part).square().sum(1) for part in rows.tensor_split(parts))
    return torch.cat([parameter.grad.flatten() for parameter in net.parameters()])


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("parts", [1, 3, 50])
def test_clipping_agrees_with_opacuss_gradients_of_single_rows(monkeypatch, parts):
    monkeypatch.setattr(private_gradients, "JITTER", 0)
    rows = torch.randn(40, 6, generator=torch.Generator().manual_seed(1)) * torch.logspace(-2, 1, 40)[:, None]
    net = GradSampleModule(network(), loss_reduction="sum")
    (0.1 * net(rows).square().sum()).backward()
    single = torch.cat([parameter.grad_sample.flatten(1) for parameter in net.parameters()], 1)
    norms = single.norm(dim=1, keepdim=True)
    assert norms.min() < 1 < norms.max()
    assert torch.allclose(gradient(rows, parts=parts), (single / norms.clamp(min=1)).sum(0), atol=2e-3)


@given(st.lists(st.floats(width=32), min_size=6, max_size=6))
def test_no_row_moves_the_sum_by_more_than_one(row):
    others = torch.ones(3, 6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(private_gradients, "JITTER", 0)
        assert (gradient(torch.cat([others, torch.tensor([row])])) - gradient(others)).norm() <= 1


def test_a_row_without_a_gradient_adds_nothing(monkeypatch):
    monkeypatch.setattr(private_gradients, "JITTER", 0)
    net, counted = network(), torch.tensor([1.0, 0.0, 1.0])
    PrivateGradients(QUIET, [net]).set(0.1 * counted * net(part).square().sum(1) for part in [torch.ones(3, 6)])
    found = torch.cat([parameter.grad.flatten() for parameter in net.parameters()])
    assert found.norm() > 0.01 and torch.allclose(found, gradient(torch.ones(2, 6)), atol=1e-6)


def test_chance_and_not_rounding_decides_a_row_at_a_kink():
    net, rows = perceptron([2, 1, 1], slope=-1.0).cpu(), torch.ones(10_000, 2)
    load_vector(np.array([1, -1, 1e-6, 100, 0], np.float32), net)
    PrivateGradients(QUIET, [net]).set(net(part)[:, 0] for part in [rows])
    assert net[0].bias.grad.abs() < 0.05 * len(rows)


@pytest.mark.parametrize("parts", [1, 4])
def test_an_empty_batch_still_gets_all_the_noise(parts):
    noise = gradient(torch.zeros(0, 6), DpSgd(rate=0.1, multiplier=3, steps=1), widths=(6, 200, 100), parts=parts)
    assert noise.std().item() == pytest.approx(3, rel=0.035) and (noise != 0).all()


def test_batches_are_poisson_samples():
    private = PrivateGradients(DpSgd(rate=0.2, multiplier=1, steps=1), [network()])
    batches = [private.batch(50) for _ in range(4000)]
    assert np.var([len(batch) for batch in batches]) == pytest.approx(50 * 0.2 * 0.8, rel=0.15)
    assert np.bincount(np.concatenate(batches)) / 4000 == pytest.approx(0.2, abs=0.045)


def step_over_all_rows(kind, values_at_once):
    """The noiseless gradient of 2,000 real rows and any synthetic ones, and how many rows each part had."""
    encoding = Encoding(columns=[CategoryCoding(name=name, labels=("a", "b")) for name in "yz"])
    layout = Layout(encoding=encoding, shares=[1 / 3] * 6, conditions=[0])
    common = {"batch": 100, "private": DpSgd(rate=1, multiplier=1, steps=1)}
    networks = {"decoder": Architecture(layout=layout, latent=2, hidden=(4,)), "hidden": (4,), "learning_rate": 0.1}
    learner = {
        "GAN": GanLearner(**common, **networks, generator="site", critic="site"),
        "VAE": VaeLearner(**common, **networks, decoder_placement="site"),
        "classifier": ClassifierLearner(**common, of=layout, top_up=300),
    }[kind]
    torch.manual_seed(0)
    rows = Rows(as_cells(pa.table({"y": ["a"] * 500 + ["b"] * 1500, "z": ["a", "b"] * 1000})))
    inputs = {"shared": vector_of(row_classifier(layout)), "counts": np.full(3, 100, np.float32)}
    inputs |= {"states": np.array([[0, 3], [1, 4]]), "offsets": np.zeros((2, 0))}

    sizes, gradients = [], []
    seeded, set_gradients = np.random.default_rng, PrivateGradients.set

    def watched(self, row_losses):
        set_gradients(self, (sizes.append(len(losses)) or losses for losses in row_losses))
        gradients.extend(layer.weight.grad.flatten().clone() for layer in self._layers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(private_gradients, "VALUES_AT_ONCE", values_at_once)
        patch.setattr(private_gradients, "JITTER", 0)
        patch.setattr(np.random, "default_rng", lambda: seeded(0))
        patch.setattr(PrivateGradients, "_noise", lambda self, like: 0)
        patch.setattr(PrivateGradients, "set", watched)
        resolve_name(learner.training)(learner, rows, None).step(inputs)
    return torch.cat(gradients), sizes


@pytest.mark.parametrize(("kind", "rows"), [("GAN", 2300), ("VAE", 2000), ("classifier", 2300)])
def test_a_large_batch_is_worked_through_in_parts_that_count_each_row_once(kind, rows):
    (whole, one_part), (in_parts, sizes) = (step_over_all_rows(kind, values) for values in (10**9, 3000))
    assert one_part == [sum(sizes)] == [rows] and max(sizes) < 300
    # A VAE draws each row's latent vector anew.
    assert kind == "VAE" or (whole - in_parts).norm() < 0.1


def test_a_network_that_mixes_rows_is_refused():
    with pytest.raises(TypeError):
        PrivateGradients(QUIET, [torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))])


@pytest.mark.parametrize("epsilon", [0.3, 10])
def test_the_charge_is_never_below_opacuss_and_uses_the_budget(epsilon):
    privacy = Privacy(epsilon=epsilon)
    allowance = Allowance.of(Terms(privacy=privacy))
    plan = DpSgd.spending(rho=allowance.rho, rate=0.05, steps=200, allowance=allowance, privacy=privacy)
    cost, some = plan.cost(allowance, privacy), np.flatnonzero(ORDERS < 200)[::12]
    exact = compute_rdp(q=0.05, noise_multiplier=plan.multiplier, steps=200, orders=ORDERS[some].tolist())
    assert (cost.curve[some] >= exact * (1 - 1e-9)).all()
    assert 0.85 * epsilon < cost.epsilon(conversion_delta=1e-6) <= epsilon


def test_several_rows_a_person_cost_at_least_their_square():
    allowance, plan = Allowance.of(Terms()), DpSgd(rate=0.01, multiplier=10, steps=1)
    one, three = (plan.cost(allowance, Privacy(person="id", max_rows_per_person=rows)).curve[100] for rows in (1, 3))
    assert 9 * one <= three < math.inf


@pytest.mark.parametrize("weight", [1e3, 1e10, 1e19, 2.7e22, 3.7e22, 1e30])
def test_no_weights_let_a_row_pass_the_clip(weight):
    net = network((1, 1, 1, 1))
    load_vector(np.array([weight, 0, 0, 0, 2 * weight, 0], np.float32), net)
    PrivateGradients(QUIET, [net]).set(net(part)[:, 0] for part in [torch.ones(1, 1)])
    assert torch.cat([parameter.grad.flatten() for parameter in net.parameters()]).norm() <= 1
