"""LAPACK's least-squares drivers, called as directly as possible: their times and their coefficients."""

import ctypes
import ctypes.util
from functools import partial

import numpy as np
import scipy
from bridge import measure_median_ms, read_request, send_reply
from scipy.linalg import lapack

# SciPy does not wrap dlatsqr.
LIBRARY = ctypes.CDLL(ctypes.util.find_library("lapack"))


def solve_triangle(factor):
    """Solves for the last column of the QR factor of [x, y]."""
    cols = factor.shape[1] - 1
    return lapack.dtrtrs(factor[:cols, :cols], factor[:cols, cols])[0]


def create_latsqr(augmented, block_rows, block_cols):
    rows, width = augmented.shape
    reflectors = np.empty((block_cols, width * (rows // (block_rows - width) + 1)), order="F")
    work = np.empty(block_cols * width)

    def solve():
        factor = augmented.copy(order="F")
        arguments = [rows, width, block_rows, block_cols, factor, rows, reflectors, block_cols, work, len(work), 0]
        LIBRARY.dlatsqr_(*(ctypes.byref(ctypes.c_int(a)) if isinstance(a, int) else a.ctypes for a in arguments))
        return solve_triangle(factor)

    return solve


def create_drivers(x, y, tunes_blocks):
    """Precomputes Fortran order, workspace sizes and block sizes, so that the only overhead is one copy of `x`."""
    rows, cols = x.shape
    b = np.concatenate([y, np.zeros(max(0, cols - rows))])
    eps = np.finfo(float).eps
    gels_work = int(lapack.dgels_lwork(rows, cols, 1)[0])
    gelsy_work = int(lapack.dgelsy_lwork(rows, cols, 1, eps)[0])
    gelsd_work, gelsd_ints, _ = lapack.dgelsd_lwork(rows, cols, 1, eps)
    drivers = {
        "gels": lambda: lapack.dgels(x, b, lwork=gels_work)[1][:cols],
        "gelsy": lambda: lapack.dgelsy(x, b, np.zeros(cols, np.int32), eps, gelsy_work)[1][:cols],
        "gelsd": lambda: lapack.dgelsd(x, b, int(gelsd_work), gelsd_ints, eps)[0][:cols],
    }
    if tunes_blocks and rows > cols:
        augmented = np.asfortranarray(np.column_stack([x, y]))
        block_rows = [size for size in (256, 1024, 4096, 16384) if size > 4 * cols]
        block_cols = {min(size, cols + 1) for size in ((4, 8, 16, 32) if cols < 100 else (32, 64))}
        candidates = [create_latsqr(augmented, height, width) for height in block_rows for width in block_cols]
        drivers["latsqr"] = min(candidates, key=partial(measure_median_ms, budget_ms=20, runs=2))
    return drivers


def refine_solution(x, y, coefficients):
    """Refines the solution of a tall, well-conditioned problem with residuals in extended precision."""
    extended = x.astype(np.longdouble)
    gradient = extended.T @ (y - extended @ coefficients)
    return coefficients + np.linalg.solve(x.T @ x, gradient.astype(float))


def measure_problem(problem, budget_ms):
    x = np.asfortranarray(problem["data"].reshape(problem["rows"], problem["cols"]))
    drivers = {
        name: {"coefficients": solve(), "ms": measure_median_ms(solve, budget_ms) if budget_ms else None}
        for name, solve in create_drivers(x, problem["y"], budget_ms).items()
    }
    is_refined = budget_ms and problem["rows"] > problem["cols"]
    reference = refine_solution(x, problem["y"], drivers["gels"]["coefficients"]) if is_refined else None
    return {"drivers": drivers, "reference": reference}


if __name__ == "__main__":
    request = read_request()
    blas = scipy.show_config(mode="dicts")["Build Dependencies"]["lapack"]
    send_reply(
        {
            "version": f"SciPy {scipy.__version__}, {blas['name']} {blas['version']}",
            "results": [measure_problem(problem, request.get("budgetMs")) for problem in request["problems"]],
        }
    )
