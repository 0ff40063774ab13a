"""`predict`: check the arguments, choose a solver, and say where it fell short."""

import warnings

from numpy.typing import ArrayLike

from mfsgd import checks, machine
from mfsgd.checks import Array
from mfsgd.model.observables import Observable, Observables, resolve
from mfsgd.model.problem import Problem, require_problem
from mfsgd.theory import general
from mfsgd.theory.columns import Columns
from mfsgd.theory.doubts import AccuracyWarning, SolverWarning
from mfsgd.theory.prediction import Prediction
from mfsgd.theory.radial import refine as radial
from mfsgd.theory.solution import QUANTITIES, Estimate

SOLVERS = ("auto", "radial", "general")
MAX_D = 10_000
MAX_COLUMNS = 1_000


def predict(
    problem: Problem,
    *,
    times: ArrayLike = (0, 1.25),
    observables: Observables = ("norm",),
    rtol: float | None = None,
    solver: str = "auto",
) -> Prediction:
    """Solve for the mean-field limit μ̄_t and the law of the fluctuations η_t about it.

        ∂_t μ̄ + div(v μ̄) = 0,    v_t(w) = α E_π[(y − ⟨σ*(·, x), μ̄_t⟩) ∇σ*(w, x)]

    No network is trained and nothing is fitted. Where rotation invariance leaves equations in
    r = |w| alone, the radial solver takes them. Otherwise the general solver follows
    quasi-Monte Carlo particles. It rounds any kinks, counts that in its error, and does not give
    the drift or the bias. Another loss, a schedule and weight decay are its alone.

    Args:
        problem: What is trained.
        times: Increasing times t ≥ 0. A network of width N is there after ⌊Nt⌋ steps.
        observables: "norm", "norm2", "risk", an `Output`, a `Risk`, or functions as `simulate`
            takes them: from an (n, p) array of weights to n values. Times × observables is at most
            1,000, where each point of an `Output` counts as one.
        rtol: The relative error allowed in the variances and the drift: by default 1e-3 for the
            radial solver and 0.05 for the general one. The first holds the limit to rtol/100 of
            itself, and the second to rtol/5 of the standard deviation of η.
        solver: "radial", "general", or "auto" for the first wherever it applies.

    Warns:
        AccuracyWarning: If the estimated error is still above the tolerance when the budget of
            work is spent.
        SolverWarning: If the radial solver finds that μ̄ does not move, as with an odd activation.

    Example:
        >>> from mfsgd import Problem, predict
        >>> theory = predict(Problem(), times=[0, 1.25], observables=["norm"])
        >>> print(f"{theory.limit['norm'][-1]:.4f}, {theory.variance(4)['norm'][-1]:.4f}")
        1.0716, 0.0046
    """
    require_problem(problem)
    checks.integer("d", problem.d, high=MAX_D)
    t, resolved = checks.time_grid(times), resolve(observables, problem)
    checks.choice("solver", solver, SOLVERS)
    if rtol is not None and (rtol := checks.real("rtol", rtol, 1e-6)) >= 1:
        raise ValueError(f"rtol must be below 1, not {rtol:g}")
    columns = Columns(t, resolved)
    if t.size * (each := columns.each) > MAX_COLUMNS:
        raise ValueError(
            f"times × observables must be at most {MAX_COLUMNS:,}, not {t.size:,} × {each:,}"
        )
    for observable in resolved:
        if observable.no_limit:
            raise ValueError(f"observables: {observable.no_limit}")

    with machine.one_blas_thread:
        found = _solve(solver, problem, t, resolved, rtol)
    if (flow := found.solution.flow) and not (flow.grid.curved or flow.grid.pointed):
        warnings.warn(
            f"nothing moves: the activation {problem.phi.name} is odd up to a constant, and both "
            "the data and the weights are symmetric, so the limit stays at its initial law",
            SolverWarning,
            stacklevel=2,
        )
    rows = zip(QUANTITIES, found.error, found.allowed, strict=False)
    if missed := [f"{name} of {miss}" for name, *row in rows for miss in columns.worst(*row)]:
        message = f"predict did not reach its tolerance: {'; '.join(missed)}. See .error"
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    return Prediction(problem, found, columns)


def _solve(
    solver: str, problem: Problem, t: Array, observables: list[Observable], rtol: float | None
) -> Estimate:
    why = ""
    if solver != "general":
        try:
            return radial.estimate(problem, t, observables, rtol)
        except radial.NotRadial as reason:
            why = f"the radial solver does not apply, as {reason}"
        if solver == "radial":
            raise ValueError(why)
    if obstacle := general.obstacle(problem):
        raise ValueError(f"{why}; and {obstacle}" if why else obstacle)
    return general.estimate(problem, t, observables, rtol)
