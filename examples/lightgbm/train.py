"""Fits a small LightGBM model on simulated rows, and saves it as model.txt."""

from pathlib import Path

import lightgbm as lgb
import numpy as np

rng = np.random.default_rng(1)
X = np.column_stack([rng.normal(size=5000), rng.exponential(size=5000), rng.uniform(-1, 1, 5000)])
labels = X[:, 0] / (1 + X[:, 1]) + X[:, 2] + rng.normal(size=5000) > 0
X[rng.random(5000) < 0.1, 1] = np.nan

rows = lgb.Dataset(X, labels, feature_name=["momentum", "spread", "imbalance"])
model = lgb.train({"objective": "binary", "num_leaves": 7, "verbose": -1}, rows, num_boost_round=10)
model.save_model(Path(__file__).with_name("model.txt"))
