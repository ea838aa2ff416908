"""scikit-learn's brute-force search, for bench/neighbors.js."""

import time

import numpy as np
import sklearn
from bridge import read_request, send_reply
from sklearn.neighbors import NearestNeighbors

job = read_request()
points = job["data"].reshape(job["rows"], job["cols"])
start = time.perf_counter()
metric = job["metric"]
if metric == "mahalanobis":
    # Its own Mahalanobis metric costs columns² for each pair, so it gets whitened points and the Euclidean metric.
    covariance = np.cov(points.T)
    points, metric = points @ np.linalg.inv(np.linalg.cholesky(covariance)).T, "euclidean"
distances, _ = NearestNeighbors(n_neighbors=job["k"], metric=metric, algorithm="brute").fit(points).kneighbors()
send_reply({"ms": (time.perf_counter() - start) * 1000, "farthest": distances[:, -1], "version": sklearn.__version__})
