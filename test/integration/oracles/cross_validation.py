"""scikit-learn's cross-validation and multiclass log loss, and LightGBM's predictions of text categories."""

import lightgbm
import numpy as np
import pandas as pd
from bridge import read_request, send_reply
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

request = read_request()
problem = (LinearRegression(), np.array(request["X"]), np.array(request["y"]))
scores = cross_val_score(*problem, cv=KFold(5), scoring="neg_root_mean_squared_error")
table = pd.DataFrame(request["rows"]).astype({"sector": "category", "venue": "category"})
probabilities = lightgbm.Booster(model_str=request["model"]).predict(table)
send_reply(
    {
        "foldScores": (-scores).tolist(),
        "predictions": cross_val_predict(*problem, cv=KFold(5)).tolist(),
        "probabilities": probabilities.ravel().tolist(),
        "logLoss": log_loss(request["classes"], probabilities),
    }
)
