"""Loops over the usual libraries.  Usage: loops.py NAME [ITERATIONS]

All are healthy but for the two that keep something from a PyTorch training step.
"""

import io
import json
import sys

import seep


def numpy_loop(steps):
    import numpy as np

    random = np.random.default_rng(1)
    state = np.zeros((64, 64))
    for _ in steps:
        batch = random.normal(size=(random.integers(200, 2000), 64))
        state = 0.9 * state + batch.T @ batch
        np.linalg.eigh(state)
        np.fft.rfft(np.sort(batch, axis=0)[batch[:, 0] > 0], n=random.integers(50, 100))


def pandas_loop(steps):
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(1)
    for _ in steps:
        rows = random.integers(500, 3000)
        frame = pd.DataFrame({"key": random.integers(50, size=rows), "value": random.random(rows)})
        frame["name"] = "item " + frame["key"].astype(str)
        frame["time"] = pd.date_range("2020-01-01", periods=rows, freq="min")
        means = frame.groupby("name")["value"].mean().reset_index()
        joined = frame.merge(means, on="name").set_index("time")
        pd.read_csv(io.StringIO(joined.rolling(5)["key"].sum().to_csv()))


def json_loop(steps):
    for step in steps:
        records = [{f"field {step} {i}": [i, i / 3, "é" * i]} for i in range(200 + step % 7 * 100)]
        assert json.loads(json.dumps(records, indent=step % 2 or None)) == records


def torch_loop(steps, keep=None):
    import torch
    from torch import nn

    torch.manual_seed(1)
    model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(), nn.Linear(256, 32))
    optimiser = torch.optim.Adam(model.parameters())
    losses, outputs = [], []
    for _ in steps:
        inputs, labels = torch.randn(128, 64), torch.randint(32, (128,))
        output = model(inputs)  # forward
        loss = nn.functional.cross_entropy(output, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss if keep == "losses" else loss.item())
        if keep == "outputs":
            outputs.append(output.detach())


name, *rest = sys.argv[1].split("-")
globals()[f"{name}_loop"](seep.iterate(range(int(sys.argv[2]) if sys.argv[2:] else 300)), *rest)
