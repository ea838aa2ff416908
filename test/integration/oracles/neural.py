"""Trains a graph of layers in PyTorch, in double precision, from given weights and on batches in order."""

import torch
import torch.nn.functional as F
from bridge import read_request, send_reply


def compute_loss(layer, p, target, weight):
    weight = weight[:, None]
    if layer["loss"] == "squared":
        return (weight * (p - target) ** 2).mean()
    if layer["loss"] == "logistic":
        e = layer.get("labelSmoothing", 0)
        return (weight * F.binary_cross_entropy_with_logits(p, target * (1 - e) + e / 2, reduction="none")).mean()
    if layer["loss"] == "rmspe":
        return ((weight * ((target - p) / target) ** 2).sum() / weight.sum()).sqrt()
    c = torch.cov(torch.cat([p, target], 1).T, aweights=weight[:, 0])
    return -c[0, 1] / (c[0, 0] * c[1, 1]).sqrt()


def train_graph(case):
    options = case["options"]
    keras = options["conventions"] == "keras"
    X, y, w = (torch.tensor(case[key], dtype=torch.float64) for key in ("X", "y", "weights"))
    y = y.reshape(len(X), -1)
    parameters = torch.tensor(case["parameters"], dtype=torch.float64, requires_grad=True)
    embedded = [layer["column"] for layer in case["layers"] if layer["type"] == "embedding"]
    moving = {}

    def run_graph(rows, training):
        """Returns the prediction and the loss. Layers consume `parameters` in order."""
        used = 0

        def read_parameters(*shape):
            nonlocal used
            start, used = used, used + torch.Size(shape).numel()
            return parameters[start:used].reshape(shape)

        def load_layer(layer, kernel, inputs, outputs):
            weight = read_parameters(kernel, inputs, outputs).permute(2, 1, 0)
            bias = read_parameters(outputs) if layer.get("bias", True) else None
            return read_parameters(1) * weight / weight.norm() if layer.get("weightNorm") else weight, bias

        h = X[rows][:, [j for j in range(X.shape[1]) if j not in embedded]]
        named, loss = {"input": h}, 0
        for index, layer in enumerate(case["layers"]):
            kind, source = layer["type"], layer.get("from")
            if kind == "concat":
                h = torch.cat([named[name].flatten(1) for name in source], 1)
            elif source:
                h = named[source]
            if kind == "dense":
                weight, bias = load_layer(layer, 1, h.shape[1], layer["units"])
                h = F.linear(h, weight[:, :, 0], bias)
            elif kind == "conv":
                h = F.conv1d(
                    h, *load_layer(layer, layer["kernel"], h.shape[1], layer["channels"]), 1, layer.get("padding", 0)
                )
            elif kind == "batchNorm":
                gamma, beta = read_parameters(h.shape[1], 2).T.contiguous()
                mean, variance = moving.setdefault(index, (torch.zeros_like(beta), torch.ones_like(beta)))
                if keras and training:
                    values = h.detach().transpose(0, 1).flatten(1)
                    mean.lerp_(values.mean(1), 0.01)
                    variance.lerp_(values.var(1, correction=0), 0.01)
                    mean = variance = None
                h = F.batch_norm(h, mean, variance, gamma, beta, training, 0.1, 1e-3 if keras else 1e-5)
            elif kind == "embedding":
                values, codes = X[:, layer["column"]].unique(return_inverse=True)
                h = F.embedding(codes[rows], read_parameters(len(values), layer["size"]))
            elif kind in ("averagePool", "maxPool"):
                pool = F.max_pool1d if kind == "maxPool" else F.avg_pool1d
                h = pool(h, layer["size"], layer.get("stride", layer["size"]), layer.get("padding", 0))
            elif kind == "reshape":
                h = h.reshape(len(h), layer["channels"], -1)
            elif kind == "flatten":
                h = h.flatten(1)
            elif kind in ("relu", "sigmoid", "swish"):
                h = {"relu": F.relu, "sigmoid": torch.sigmoid, "swish": F.silu}[kind](h)
            elif kind == "loss":
                target = named["input"] if layer.get("target") == "input" else y[rows]
                loss = loss + layer.get("weight", 1) * compute_loss(layer, h, target, w[rows])
            named[layer.get("name")] = h
        return h.sigmoid() if case["layers"][-1]["loss"] == "logistic" else h, loss

    batches = torch.arange(len(X)).split(options["batchSize"])
    rate, cycle = options["learningRate"], options.get("schedule")
    adam = torch.optim.Adam([parameters], rate, weight_decay=options.get("weightDecay", 0))
    schedule = cycle and torch.optim.lr_scheduler.OneCycleLR(
        adam,
        rate,
        total_steps=options["epochs"] * len(batches),
        pct_start=cycle["warmup"],
        div_factor=1 / cycle["start"],
        final_div_factor=cycle["start"] / cycle["end"],
        cycle_momentum=False,
    )
    losses = [0] * options["epochs"]
    for step in range(options["epochs"] * len(batches)):
        rows = batches[step % len(batches)]
        adam.zero_grad()
        loss = run_graph(rows, True)[1]
        loss.backward()
        losses[step // len(batches)] += loss.item() * len(rows) / len(X)
        if "clipNorm" in options:
            torch.nn.utils.clip_grad_norm_([parameters], options["clipNorm"])
        if keras:  # Keras adds its epsilon before the bias correction.
            adam.param_groups[0]["eps"] = 1e-7 / (1 - 0.999 ** (step + 1)) ** 0.5
        adam.step()
        if schedule:
            schedule.step()

    return {"losses": losses, "predictions": run_graph(slice(None), False)[0].detach().flatten().numpy()}


send_reply([train_graph(case) for case in read_request()])
