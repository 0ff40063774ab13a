"""The solver for any other problem, on quasi-Monte Carlo particles."""
