"""Trains LightGBM and XGBoost to the same size, and times their predictions."""

import lightgbm
import numpy as np
import xgboost
from bridge import measure_median_ms, read_request, read_requests, send_reply

job = read_request()
cols, categorical = job["cols"], job["categorical"]
X = job["X"].reshape(-1, cols)
train, y = X[: len(job["y"])], job["y"]
objective = {"squared": ("regression", "reg:squarederror"), "logistic": ("binary", "binary:logistic")}[job["objective"]]
shared = {"max_bin": job["maxBins"], "learning_rate": 0.1, "nthread": 1}

lgb_model = lightgbm.train(
    {**shared, "objective": objective[0], "num_leaves": job["leaves"], "min_data_in_leaf": 5, "verbose": -1},
    lightgbm.Dataset(train, y, categorical_feature=list(range(categorical))),
    job["trees"],
)
types = ["c"] * categorical + ["q"] * (cols - categorical)
xgb_model = xgboost.train(
    {**shared, "objective": objective[1], "max_leaves": job["leaves"], "max_depth": 0, "grow_policy": "lossguide"},
    xgboost.DMatrix(train, y, feature_types=types, enable_categorical=True),
    job["trees"],
)

predictors = {"LightGBM": lambda rows: lgb_model.predict(rows, num_threads=1), "XGBoost": xgb_model.inplace_predict}
models = {"LightGBM": lgb_model.model_to_string(), "XGBoost": xgb_model.save_raw("json").decode()}


def time_batches(peer, rows, count, budgetMs):
    predict, batches = predictors[peer], np.split(X[: rows * count], count)
    return measure_median_ms(lambda: [predict(batch) for batch in batches], budget_ms=budgetMs, runs=1) / count


send_reply(
    {"versions": f"LightGBM {lightgbm.__version__}, XGBoost {xgboost.__version__}"}
    | {peer: {"model": models[peer], "sample": predict(X[:1000])} for peer, predict in predictors.items()}
)
for turn in read_requests():
    send_reply(time_batches(**turn))
