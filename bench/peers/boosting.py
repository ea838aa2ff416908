"""Times LightGBM's and XGBoost's training, binning included, and gives each one's error on held-out rows."""

import lightgbm
import numpy as np
import xgboost
from bridge import measure_median_ms, read_request, read_requests, send_reply

job = read_request()
X, y, rows, bins, threads = job["X"].reshape(-1, job["cols"]), job["y"], job["rows"], job["maxBins"], job["threads"]
logistic = job["objective"] == "logistic"
shared = dict(max_bin=bins, max_leaves=31, learning_rate=0.1, reg_lambda=0, nthread=threads)


def train_lightgbm():
    parameters = shared | dict(objective="binary" if logistic else "l2", verbose=-1)
    return lightgbm.train(parameters, lightgbm.Dataset(X[:rows], y[:rows]), 100).predict


def train_xgboost():
    objective = "binary:logistic" if logistic else "reg:squarederror"
    parameters = shared | dict(objective=objective, max_depth=0, grow_policy="lossguide")
    matrix = xgboost.QuantileDMatrix(X[:rows], y[:rows], max_bin=bins, nthread=threads)
    return xgboost.train(parameters, matrix, 100).inplace_predict


trainers = {f"LightGBM {lightgbm.__version__}": train_lightgbm, f"XGBoost {xgboost.__version__}": train_xgboost}


def measure_training(peer, budgetMs):
    predictors = []
    ms = measure_median_ms(lambda: predictors.append(trainers[peer]()), budget_ms=budgetMs, runs=1)
    return dict(ms=ms, rmse=np.sqrt(np.mean((predictors[0](X[rows:]) - y[rows:]) ** 2)))


send_reply(list(trainers))
for turn in read_requests():
    send_reply(measure_training(**turn))
