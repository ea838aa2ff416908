"""Rolling regression with an intercept in Numba: running normal equations, solved by Cholesky at every row."""

import numba
import numpy as np
from bridge import measure_median_ms, read_request, send_reply

request = read_request()
rows, cols, window = request["rows"], request["cols"], request["window"]
x, y = request["data"].reshape(rows, cols), request["y"]
# Numba compiles a global as a constant, so the loops over columns can be unrolled.
SIZE = cols + 1


@numba.njit(error_model="numpy", inline="always")
def add_row(gram, row, x, y, i, sign):
    for j in range(SIZE - 1):
        row[j] = x[i, j]
    row[SIZE] = y[i]
    for j in range(SIZE):
        for k in range(j, SIZE + 1):
            gram[j, k] += sign * row[j] * row[k]


@numba.njit(error_model="numpy")
def fit_rolling(x, y):
    fits = np.full((len(y), SIZE), np.nan)
    gram, factor, row = np.zeros((SIZE, SIZE + 1)), np.zeros((SIZE, SIZE + 1)), np.ones(SIZE + 1)
    for i in range(len(y)):
        add_row(gram, row, x, y, i, 1.0)
        if i >= window:
            add_row(gram, row, x, y, i - window, -1.0)
        if i < window - 1:
            continue
        for j in range(SIZE):
            for k in range(j, SIZE + 1):
                value = gram[j, k]
                for m in range(j):
                    value -= factor[m, j] * factor[m, k]
                factor[j, k] = 1 / np.sqrt(value) if k == j else value * factor[j, j]
        for j in range(SIZE - 1, -1, -1):
            value = factor[j, SIZE]
            for k in range(j + 1, SIZE):
                value -= factor[j, k] * fits[i, k]
            fits[i, j] = value * factor[j, j]
    return fits


last = fit_rolling(x, y)[-1, :cols]
send_reply({"ms": measure_median_ms(lambda: fit_rolling(x, y)), "last": last, "version": f"Numba {numba.__version__}"})
