"""Trains LightGBM or XGBoost models and reports what they predict, or loads models that quantwasm exported."""

import tempfile
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from bridge import read_request, send_reply

warnings.simplefilter("ignore")
job = read_request()
X, probe = job["X"].reshape(-1, job["cols"]), job["probe"].reshape(-1, job["cols"])
signal = job["signal"]
classes = np.digitize(signal, np.quantile(signal, [0.3, 0.7]))
LABELS = {
    "real": signal,
    "positive": np.exp(signal / 3),
    "binary": classes == 2,
    "classes": classes,
    "pair": np.c_[signal, 5 - signal**2],
    "constant": np.full(len(X), 2.5),
}


def create_frame():
    return pd.DataFrame({"venue": pd.Categorical(10 * classes + 10), "x": X[:, 1]})


def describe_lightgbm(booster):
    return {
        "predictions": booster.predict(probe).ravel(),
        "raw": booster.predict(probe, raw_score=True).ravel(),
        "contributions": booster.predict(probe, pred_contrib=True).ravel(),
        "gain": booster.feature_importance("gain"),
        "count": booster.feature_importance("split"),
        "names": booster.feature_name(),
    }


def train_lightgbm(labels="real", categorical=False, pandas=False, names="auto", **params):
    groups = [len(X) // 10] * 10 if "rank" in params.get("objective", "") else None
    if params.get("objective") == "own":
        params["objective"] = lambda scores, data: (scores - data.get_label(), np.ones(len(scores)))
    columns = [0] if categorical else "auto"
    rows = create_frame() if pandas else X
    data = lightgbm.Dataset(rows, LABELS[labels], group=groups, categorical_feature=columns, feature_name=names)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5, **params}, data, 8)
    rejected = pandas or params.get("linear_tree")
    return {"model": booster.model_to_string(), **({} if rejected else describe_lightgbm(booster))}


def train_xgboost(labels="real", categorical=False, pandas=False, rejected=False, stop=None, **params):
    if stop:
        return train_xgboost_with_early_stopping(stop)
    options = {"feature_types": ["c" if categorical else "q"] + ["q"] * (job["cols"] - 1), "enable_categorical": True}
    y = LABELS[labels]
    data = xgboost.DMatrix(create_frame(), y, enable_categorical=True) if pandas else xgboost.DMatrix(X, y, **options)
    if params.get("objective") == "survival:aft":
        data.set_info(label_lower_bound=y, label_upper_bound=y)
    booster = xgboost.train({"nthread": 1, **params}, data, 8)
    model = booster.save_raw("json").decode()
    if rejected or pandas:
        return {"model": model}
    rows = xgboost.DMatrix(probe, **options)
    return {
        "model": model,
        "predictions": booster.predict(rows).ravel(),
        "raw": booster.predict(rows, output_margin=True).ravel(),
        "contributions": booster.predict(rows, pred_contribs=True).ravel(),
    }


def train_xgboost_with_early_stopping(saver):
    """Stops early on labels that are partly reversed, then saves through scikit-learn or the plain booster."""
    model = xgboost.XGBRegressor(n_estimators=30, early_stopping_rounds=4, num_parallel_tree=2, n_jobs=1)
    model.fit(X, signal, eval_set=[(X, 0.6 * signal)], verbose=False)
    if saver == "booster":
        booster = model.get_booster()
        return {"model": booster.save_raw("json").decode(), "predictions": booster.inplace_predict(probe)}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        model.save_model(path)
        return {"model": path.read_text(), "predictions": model.predict(probe)}


def load_lightgbm(text):
    booster = lightgbm.Booster(model_str=text)
    if "\t" not in text:  # LightGBM does not escape a tab in its JSON.
        booster.dump_model()
    return {"model": booster.model_to_string(), **describe_lightgbm(booster)}


run = {"lightgbm": train_lightgbm, "xgboost": train_xgboost, "load": load_lightgbm}
send_reply({kind: [run[kind](**case) for case in cases] for kind, cases in job["cases"].items()})
