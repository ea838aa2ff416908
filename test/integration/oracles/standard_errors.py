"""statsmodels' inference for each case of test/integration/standard-errors.test.js, and SciPy's p values."""

import numpy as np
import statsmodels.api as sm
from bridge import read_request, send_reply
from scipy import stats


def fit_case(case):
    features = np.array(case["X"])
    options = case["options"]
    if options["intercept"]:
        features = sm.add_constant(features)
    model = sm.WLS(np.array(case["y"]), features, weights=np.array(options.get("weights", 1.0)))
    covariance = options["covariance"]
    fit = model.fit(
        cov_type="nonrobust" if covariance == "classical" else covariance.upper(),
        cov_kwds={"maxlags": options["lags"]} if covariance == "hac" else None,
    )
    fields = {"errors": fit.bse, "tValues": fit.tvalues, "pValues": fit.pvalues, "residuals": fit.resid}
    return {name: values.tolist() for name, values in fields.items()}


request = read_request()
send_reply(
    {
        "fits": [fit_case(case) for case in request["cases"]],
        "pValues": [2 * (stats.t.sf(t, df) if df else stats.norm.sf(t)) for t, df in request["statistics"]],
    }
)
