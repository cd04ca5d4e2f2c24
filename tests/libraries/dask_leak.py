"""A task that leaks on a two-worker cluster on loopback. Prints the workers' pids."""

import os
import sys
import types

import numpy as np
import seep
from distributed import Client, LocalCluster


def task(step):
    kept = sys.modules.setdefault("kept", types.ModuleType("kept")).__dict__
    kept[f"step {step}"] = np.ones(1 << 17)  # leaks
    return os.getpid()


if __name__ == "__main__":
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        workers = list(client.scheduler_info()["workers"])
        for step in seep.iterate(range(100)):
            tasks = [client.submit(task, step, workers=[one], pure=False) for one in workers]
            pids = client.gather(tasks)
    print(*pids)
