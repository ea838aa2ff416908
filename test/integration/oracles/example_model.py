"""LightGBM's own predictions from a model file."""

import bridge
import lightgbm as lgb
import numpy as np

request = bridge.read_request()
bridge.send_reply(lgb.Booster(model_file=request["path"]).predict(np.array(request["rows"], dtype=float)))
