"""Reads the tabular sets, splits each several times, and gives LightGBM's held-out loss on every split."""

import lightgbm
import numpy as np
import pandas as pd
from bridge import read_request, send_reply

job = read_request()
directory = job["directory"]


def encode_categories(frame):
    text = frame.select_dtypes(exclude="number").columns
    codes = {name: frame[name].astype("category").cat.codes.replace(-1, np.nan) for name in text}
    return frame.assign(**codes).to_numpy(float), [frame.columns.get_loc(name) for name in text]


def read_dataset(name):
    if name == "housing":
        frame = pd.read_csv(f"{directory}/housing.csv")
        return frame.pop("median_house_value").to_numpy(float), *encode_categories(frame)
    if name == "titanic":
        frame = pd.read_csv(f"{directory}/train.csv").drop(columns=["PassengerId", "Name", "Ticket", "Cabin"])
        return frame.pop("Survived").to_numpy(float), *encode_categories(frame)
    rows = np.vstack([np.loadtxt(f"{directory}/{name}.{part}") for part in ("train", "test")])
    return rows[:, 0], rows[:, 1:], []


y, X, categorical = read_dataset(job["set"])
tests = [np.random.default_rng(seed).random(len(y)) < 0.25 for seed in range(job["splits"])]
losses = []
for test in tests:
    train = lightgbm.Dataset(X[~test], y[~test], categorical_feature=categorical)
    history = {}
    lightgbm.train(
        job["parameters"] | dict(num_threads=1, verbose=-1),
        train,
        100,
        valid_sets=[train.create_valid(X[test], y[test])],
        callbacks=[lightgbm.record_evaluation(history)],
    )
    losses.append(next(iter(history["valid_0"].values()))[-1])
send_reply(dict(X=X, y=y, categorical=categorical, tests=tests, loss=np.mean(losses)))
