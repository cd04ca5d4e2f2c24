"""runs_out.py torch|cupy|jax dies|searches: fills the device from a pool. DEVICE is cuda or cpu.

`weights` keeps 8 units, of which every other one is then freed. `batches` takes the rest.
A unit is UNIT bytes. `searches` catches the error again and again, and ends well.
"""

import gc
import os
import sys

framework, mode = sys.argv[1:]
UNIT = int(os.environ.get("UNIT", 256 << 20))

if framework == "torch":
    import torch

    def allocate(units):
        return torch.empty(units * UNIT, dtype=torch.uint8, device="cuda")
elif framework == "cupy":
    if os.environ.get("DEVICE") == "cpu":
        import simulated_cupy

        simulated_cupy.use_a_pool_that_can_run_out()
    import cupy

    def allocate(units):
        return cupy.empty(units * UNIT, cupy.uint8)
else:
    import jax

    def allocate(units):
        return jax.numpy.zeros(units * UNIT, "uint8").block_until_ready()


def fill():
    batches = []
    while True:
        batches.append(allocate(4))  # runs out


allocate(8)  # so that the weights share one of the pool's segments
weights = [allocate(1) for _ in range(8)][::2]
for _ in range(30 if mode == "searches" else 0):
    try:
        fill()
    except Exception:
        gc.collect()
if mode == "dies":
    fill()
