"""The theory of other losses, schedules, kinks and ways of sampling, against other answers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import mfsgd
from mfsgd import Activation, Output, Problem, Risk, Table, TeacherStudent, TwoGaussians, predict
from mfsgd.book import estimates
from mfsgd.model import losses
from mfsgd.theory import passes
from mfsgd.theory.general import kinks
from mfsgd.theory.radial.forward import Flow
from mfsgd.theory.radial.laws import Particles
from mfsgd.theory.radial.neurons import Grid

pytestmark = pytest.mark.filterwarnings("ignore:predict did not reach")

X = np.random.default_rng(0).normal(size=(80, 3))
TRAIN, TEST = Table(X[:, :2], np.where(X[:, 0] * X[:, 1] + X[:, 2] / 3 > 0.2, 1, -1)).split()
LINEAR = Activation("linear", lambda u: u, np.ones_like, curvature=np.zeros_like)
CLASSIFIER = Problem(
    TRAIN,
    neuron="full",
    activation="relu",
    loss="logistic",
    weight_decay=0.05,
    alpha=lambda t: 4 / (1 + t),
)
ASKED = {"times": 3, "observables": {"test risk": Risk(TEST), "g": Output(TEST.x[:1])}}


def train(problem, **settings):
    return mfsgd.simulate(problem, beta=np.inf, workers=1, progress=False, **settings)


def distances(runs, variance, N):
    """The measured variances less the predicted, in standard errors."""
    return [
        estimates.pooled_variance(runs[name].values).distance(
            estimates.Estimate(variance[name].item() / N)
        )
        for name in runs
    ]


@pytest.fixture(scope="module")
def classifier():
    return predict(CLASSIFIER, **ASKED, rtol=0.1)


@pytest.mark.parametrize("sampling", ["independent", "epochs", "balanced"])
def test_a_relu_classifier_with_decay_and_a_schedule(classifier, sampling):
    sgd = {"N": 300, "batch_size": 2, "sampling": sampling}
    runs = train(CLASSIFIER, replicas=900, **ASKED, **sgd)
    assert np.abs(distances(runs, classifier.variance(beta=np.inf, **sgd), 300)).max() < 3.2  # 15%
    if sampling == "epochs":
        assert distances(runs, classifier.variance(2), 300)[1] < -5
    each = classifier.first_order(replicas=20, **sgd)
    for name in runs:
        assert (runs[name] - each[name]).std() < 0.2 * runs[name].std()


@pytest.mark.parametrize("bug", ["bend", "kink", "decay", "schedule"])
def test_each_part_of_the_equations_is_needed_network_by_network(bug, classifier, monkeypatch):
    runs = train(CLASSIFIER, N=2000, replicas=12, **ASKED)["g"]

    def miss(theory):
        return (runs - theory.first_order(2000, replicas=12)["g"]).std() / runs.std()

    right = miss(classifier)
    if bug == "bend":
        monkeypatch.setitem(
            losses.LOSSES, "logistic", replace(losses.LOGISTIC, bend=losses.SQUARE.bend)
        )
    if bug == "kink":
        monkeypatch.setattr(kinks.Rounded, "curvature", lambda self: 0 * self.value)
    changes = {"decay": {"weight_decay": 0}, "schedule": {"alpha": 4 * np.log(4) / 3}}.get(bug, {})
    assert 2 * right < miss(predict(replace(CLASSIFIER, **changes), **ASKED, rtol=0.9))


@pytest.mark.parametrize(
    "activation", ["softplus", "gelu", "ramp", Activation("abs", np.abs, np.sign)]
)
def test_a_student_follows_its_teacher_as_predicted(activation):
    law = TeacherStudent(d=2, teachers=2)
    if activation != "ramp":  # a few of its points are quicker to solve for
        law = Table(*law.test_points(100))
    problem = Problem(
        law, neuron="full", activation=activation, alpha=0.02 if activation == "ramp" else 0.5
    )
    asked = {"times": 1, "observables": [Output([[1, -1]]), Risk(law, points=200)]}
    runs = train(problem, N=1000, replicas=12, **asked, engine="numpy" if problem.phi.own else None)
    each = predict(problem, rtol=0.5, **asked).first_order(1000, replicas=12)
    assert (runs - each)["output"].std() < 0.15 * runs["output"].std()


@pytest.mark.parametrize(("activation", "alpha"), [("relu", 1.0), ("ramp", 0.03)])
def test_the_error_covers_the_rounding_of_kinks(activation, alpha):
    """The radial solver integrates across them."""
    problem = Problem(TwoGaussians(2), activation=activation, alpha=alpha)
    exact, rounded = (
        predict(problem, times=1, observables="norm2", solver=s, rtol=r)
        for s, r in [("radial", None), ("general", 0.1)]
    )
    for name in ("limit", "var_init", "var_sgd"):
        error, value = rounded.error["norm2"].sel(quantity=name), getattr(exact, name)["norm2"]
        assert abs(getattr(rounded, name)["norm2"] - value) < error < 0.3 * value


@pytest.mark.parametrize("law", [TeacherStudent(2, 1, noise=1), TwoGaussians(2)])
def test_the_risk_is_taken_on_the_same_points_as_in_simulate(law):
    """The true risk differs from theirs by the error of 8,192 points, about 1%."""
    problem = Problem(law, neuron="full", activation="tanh", init=lambda rng, N: np.ones((N, 4)))
    asked = {"times": 0, "observables": "risk"}
    assert_allclose(
        predict(problem, **asked).limit["risk"], train(problem, **asked)["risk"][0], 1e-5
    )


def test_a_slope_may_be_boolean():
    hard = Activation("hard", lambda u: np.clip(u, -1, 1), lambda u: abs(u) < 1)
    u = np.linspace(0, 2, 2001)
    assert np.trapezoid(kinks.Rounded(hard, 0.1, u).curvature(), u) == pytest.approx(-1, rel=1e-3)
    own = Activation("mine", lambda u: np.maximum(u, 0), lambda u: u > 0)
    assert_allclose(*(predict(Problem(activation=phi)).limit["norm"] for phi in (own, "relu")))


def test_the_risk_of_a_square_activation_against_its_closed_equation():
    """Arnaboldi, Stephan, Krzakala and Loureiro (arXiv:2302.05882): the second moments close."""
    square = Activation("square", np.square, lambda u: 2 * u, curvature=lambda u: 2 + 0 * u)
    law, times = TeacherStudent(3, 1, activation=square, noise=0), [0.066, 0.18, 0.36, 0.66]

    def rates(t, q):
        return -4 * (np.sum(e := q - [1, 0, 0]) + 2 * e) * q

    e = integrate.solve_ivp(rates, (0, 0.66), [1 / 3] * 3, t_eval=times, rtol=1e-8).y.T - [1, 0, 0]
    problem = Problem(law, activation=square, alpha=1, init_scale=1)
    # "risk" would be that of 8,192 random points. This rule is exact for a polynomial of degree 4.
    nodes = np.array(list(itertools.product([-(3**0.5), 0, 0, 0, 0, 3**0.5], repeat=3)))
    exact = Risk(Table(nodes, square.value(nodes @ law.weights[0])))
    theory = predict(problem, times=times, observables=exact, rtol=0.3)
    miss = np.abs(theory.limit["risk"] - (e.sum(axis=1) ** 2 / 2 + (e * e).sum(axis=1)))
    assert np.all(miss < theory.error["risk"][0]) and miss.max() < 0.005


@pytest.fixture(scope="module")
def linear():
    problem = Problem(
        Table(X[:, :1], X[:, 0] + X[:, 1]), activation=LINEAR, alpha=1, init_scale=1e-3
    )
    return problem, predict(problem, times=[0.5, 1], observables=Output([1]), rtol=0.01)


@pytest.mark.parametrize("N", [40, 120])
def test_half_a_pass_or_several_on_a_linear_neuron(linear, N):
    problem, theory = linear
    sgd = {"N": N, "batch_size": 1 + N // 100, "sampling": "epochs"}
    asked = {"times": [0.5, 1], "observables": Output([1]), "engine": "numpy"}
    runs = train(problem, replicas=500, **asked, **sgd)["output"].values[:, :, 0]
    value, error = estimates.covariance(runs[:, :, None], runs[:, None, :])
    predicted = theory.covariance("output", beta=np.inf, **sgd).values.reshape(2, 2) / N
    assert np.all(np.abs(value - predicted) < 4 * error)
    assert theory.variance(sgd["batch_size"])["output"][1] / N > value[1, 1] + 6 * error[1, 1]


@given(st.floats(0.01, 3))
def test_the_quadratic_forms_on_a_straight_line(tau):
    knots, ends = np.array([0, 0.3, 0.3, 1]), np.append(np.arange(0, 1, tau), 1)
    whole, fixed = passes._forms(knots, tau)
    expected = 1 / 3, np.sum(np.diff(ends**2 / 2) ** 2) / tau
    assert_allclose([knots @ whole @ knots, knots @ fixed @ knots], expected)


def test_balanced_classes_lack_what_tilting_their_odds_gives():
    """If the limit moves by c ȳ when the odds are (1 ± ȳ)/2, the mean label ȳ adds c²/T."""

    def tilted(mean_label):
        grid = Grid(Problem(), 0.03)
        weight = 1 + mean_label * grid.label
        grid.pi, grid.label = grid.pi * weight, (grid.label + mean_label) / weight
        flow = Flow(grid, Particles(Problem(), 0.015), 1.25, 1e-10)
        return flow.omega @ flow.at(1.25)[0].r

    theory, c = predict(Problem(), times=1.25), (tilted(1e-3) - tilted(-1e-3)) / 2e-3
    lacking = theory.variance() - theory.variance(sampling="balanced")
    assert lacking["norm"].item() == pytest.approx(c**2 / 1.25, rel=2e-3)


def test_a_short_phase_of_a_schedule_is_not_stepped_over():
    problem = Problem(TRAIN, neuron="full", activation="tanh", alpha=1)
    early = replace(problem, alpha=lambda t: 1.0 * (5.3 < t < 5.8))
    a, b = (
        predict(p, times=t, observables="risk", rtol=0.05) for p, t in [(problem, 0.5), (early, 10)]
    )
    assert_allclose(b.variance()["risk"], a.variance()["risk"], rtol=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda theory: theory.variance(sampling="epochs"), "N must be given"),
        (
            lambda theory: theory.variance(stats.geom(0.5), 99, sampling="epochs"),
            "fixed batch_size",
        ),
        (lambda theory: theory.variance(sampling="epoch"), "Did you mean 'epochs'"),
        (lambda _: predict(CLASSIFIER, observables=mfsgd.Accuracy(TEST)), "no derivative"),
        (lambda _: predict(Problem(weight_decay=1), solver="radial"), "no weight decay"),
    ],
)
def test_what_is_not_solved_is_refused_with_its_reason(classifier, call, message):
    with pytest.raises(ValueError, match=message):
        call(classifier)
