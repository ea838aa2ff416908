"""Simulated regressions of given condition numbers, with their exact solutions and those of LAPACK."""

from fractions import Fraction

import bridge
import numpy as np
from lstsq import create_drivers
from scipy import linalg

to_fractions = np.vectorize(Fraction, otypes=[object])


def solve_exact_system(x, y):
    """Returns the coefficients and standard errors, by Gauss-Jordan elimination in rational arithmetic."""
    rows, cols = x.shape
    # A power of two makes every value an integer, and cancels in both results.
    integers = np.vectorize(int, otypes=[object])(np.ldexp(np.column_stack([x, y]), 200))
    gram = to_fractions(integers.T @ integers)
    system = np.column_stack([gram[:cols], to_fractions(np.eye(cols))])
    for k in range(cols):
        pivot_row = system[k] / system[k, k]
        system -= np.outer(system[:, k], pivot_row)
        system[k] = pivot_row
    variance = (gram[cols, cols] - gram[cols, :cols] @ system[:, cols]) / (rows - cols)
    return system[:, cols].astype(float), np.sqrt((variance * np.diag(system[:, cols + 1 :])).astype(float))


def compute_lapack_errors(x, y):
    """Returns the standard errors from the QR factor of [x, y]."""
    rows, cols = x.shape
    r = np.linalg.qr(np.column_stack([x, y]), mode="r")
    inverse = linalg.solve_triangular(r[:cols, :cols], np.eye(cols))
    return np.linalg.norm(inverse, axis=1) * abs(r[cols, cols]) / np.sqrt(rows - cols)


def simulate_problem(rows, cols, condition, noise, seed):
    random = np.random.default_rng(seed)
    left, right = (np.linalg.qr(random.standard_normal((size, cols)))[0] for size in (rows, cols))
    x = left * np.geomspace(1, 1 / condition, cols) @ right.T
    y = x @ random.standard_normal(cols) + noise * random.standard_normal(rows) / np.sqrt(rows)
    coefficients, standard_errors = solve_exact_system(x, y)
    return {
        "data": x.ravel(),
        "y": y,
        "exact": {"coefficients": coefficients, "standardErrors": standard_errors},
        "drivers": [solve() for solve in create_drivers(np.asfortranarray(x), y, False).values()],
        "lapackErrors": compute_lapack_errors(x, y),
    }


bridge.send_reply([simulate_problem(**problem) for problem in bridge.read_request()["problems"]])
