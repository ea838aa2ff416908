"""PyTorch's side of bench/network.js: the same networks, rows, batches and optimiser."""

import time

import torch
from bridge import measure_median_ms, read_request, send_reply
from torch import nn


def measure_network(X, y, heldX, heldY, cols, hidden, dropout, epochs, batchSize):
    torch.manual_seed(1)
    X, heldX, y, heldY = (torch.from_numpy(a).reshape(-1, n) for a, n in ((X, cols), (heldX, cols), (y, 1), (heldY, 1)))

    def train_network(epochs):
        layers = []
        for inputs, outputs in zip([cols, *hidden], hidden, strict=False):
            layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.SiLU(), nn.Dropout(dropout)]
        network = nn.Sequential(*layers, nn.Linear(hidden[-1], 1))
        adam = torch.optim.Adam(network.parameters(), 0.001, fused=True)
        for _ in range(epochs):
            for rows in torch.randperm(len(X)).split(batchSize):
                adam.zero_grad()
                nn.functional.mse_loss(network(X[rows]), y[rows]).backward()
                adam.step()
        return network.eval()

    train_network(1)
    start = time.perf_counter()
    network = train_network(epochs)
    ms = (time.perf_counter() - start) * 1000
    with torch.inference_mode():
        predict = {rows: measure_median_ms(lambda x=heldX[:rows]: network(x), 100) for rows in (1, 14, 300)}
        return {"ms": ms, "rmse": nn.functional.mse_loss(network(heldX), heldY).sqrt().item(), "predict": predict}


send_reply({"version": torch.__version__, "results": [measure_network(**job) for job in read_request()]})
