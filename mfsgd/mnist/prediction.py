"""`predict`: the variance of an ensemble of MNIST networks, from one or two of them."""

import functools
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import xarray as xr

from mfsgd import checks
from mfsgd.mnist import backward, data
from mfsgd.mnist.experiment import MAX_STEPS, digits_at
from mfsgd.mnist.network import MAX_BATCH_SIZE, Recipe
from mfsgd.runs import ensemble
from mfsgd.runs.experiment import Experiment
from mfsgd.runs.seeds import MAX_SEED, streams

VARIABLES = ("variance", "var_init", "var_sgd", "kick", "sharpness")
INSIDE = 0.7
"""A refusal looks for settings at which the kick and the sharpness are about this."""


def _one(
    recipe: Recipe, steps: int, seed: int, dataset: str, place: Path | None, number: int
) -> dict[str, float]:
    from mfsgd.mnist.compiled import CompiledNetwork

    digits, rng = digits_at(dataset, place), streams(seed, number)
    network = CompiledNetwork(digits.train_images, digits.train_labels, recipe, rng)
    eras = backward.follow(network, steps, rng.batches)
    return backward.pass_back(eras, recipe.alpha, recipe.batch_size)


def predict(
    *,
    N: int = 10_000,
    steps: int = 3000,
    batch_size: int | None = None,
    alpha: float = 0.1,
    pixels: str = "zero_to_one",
    biases: bool = False,
    truncated: bool = False,
    replicas: int | Iterable[int] = 2,
    seed: int = 0,
    dataset: str = "sample",
    path: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Predict the variance of "mean_weight" between the networks that `simulate` would train.

    Each replica is one training run and a pass back along it, which gives a prediction of its own.
    Take their mean. The method is formal, and is for images that are drawn independently. The
    arguments are those of `simulate`, with a single number of `steps`. `batch_size` is by default
    1, as there. But at the default `N`, `steps` and `alpha`, where 1 is out of range, it is 5.

    Returns:
        A dataset along `replica`. `variance` is `var_init`, from the initial weights, plus
        `var_sgd`, from the images. With H the Gauss–Newton Hessian late in the run, `kick` is
        α tr(H) / |B|, and `sharpness` is the largest eigenvalue of αH. The coordinate
        `batch_size` is the one that was used.

    Raises:
        ValueError: If the mean kick or sharpness reaches 1. The steps are then too large for a
            linear theory. The message names a batch size or a rate that was tried, and is in range.
        DivergenceError: If the weights of a replica blow up.
    """
    if batch_size is None:
        batch_size = 5 if (N, steps, alpha) == (10_000, 3000, 0.1) else 1
    recipe = Recipe(N, batch_size, alpha, pixels, biases, truncated).checked()
    steps, place = checks.integer("steps", steps, high=MAX_STEPS), data.locate(dataset, path)
    seed = checks.integer("seed", seed, 0, MAX_SEED)
    numbers = ensemble.replica_numbers(replicas)

    def follow(recipe: Recipe, numbers: Sequence[int]) -> tuple[xr.Dataset, float, float]:
        B = recipe.batch_size
        described = Experiment(
            functools.partial(_one, recipe, steps, seed, dataset, place),
            {name: {} for name in VARIABLES},
            {"batch_size": B},
            {"dataset": dataset, **recipe.settings(), "steps": steps, "seed": seed},
            recipe.N * (90_000 + 4 * B) + 20_000 * B + 200_000_000,
            f"N = {recipe.N:,} and batch_size = {B:,}",
        )
        ensemble.admit(described, len(numbers), workers)
        digits_at(dataset, place)
        found = ensemble.run(described, numbers, workers, progress=progress)
        return found, found["kick"].values.mean(), found["sharpness"].values.mean()

    found, kick, sharpness = follow(recipe, numbers)
    if max(kick, sharpness) < 1:
        return found
    cause = f"the kick is {kick:.2g} and the sharpness {sharpness:.2g}, and both must be below 1"
    # H adapts to the rate, so scaling is only a guess: try it, and leave room for other replicas.
    while max(kick, sharpness) >= 0.85:
        B = math.ceil(recipe.batch_size * kick / INSIDE)
        if sharpness < 0.85 and B <= MAX_BATCH_SIZE:
            recipe = replace(recipe, batch_size=B)
        else:
            rate = recipe.alpha * min(INSIDE / max(kick, sharpness), 0.5)
            recipe = replace(recipe, alpha=float(f"{rate:.1g}"))
        _, kick, sharpness = follow(recipe, numbers[:1])
    raise ValueError(
        f"the steps are too large for a linear theory: {cause}. Use simulate, or "
        f"batch_size={recipe.batch_size} with alpha={recipe.alpha:g}, where the kick is {kick:.2g}"
    )
