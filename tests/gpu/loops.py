"""Training and array loops with a known answer: loops.py NAME leaky|fixed [ITERATIONS]

DEVICE is cuda or cpu, and MARKS=1 adds marks. The line at fault ends in "# keeps". The last line of
the output is JSON: the framework's own count of the bytes gained in an iteration, where it has one,
and an iteration's time.
"""

import ctypes
import json
import os
import sys
import time

DEVICE = os.environ.get("DEVICE", "cuda")
LOOPS = {}
kept = []
totals = {"validation": 0}


def loop(function):
    LOOPS[function.__name__] = function
    return function


def import_torch():
    """The module, and a function that gives the bytes which its pool has handed out."""
    import torch

    torch.manual_seed(0)
    if DEVICE == "cuda":
        return torch, torch.cuda.memory_allocated
    torch.set_num_threads(1)
    if "SIMULATED_POOL" not in os.environ:
        return torch, lambda: 0
    return torch, ctypes.CDLL(os.environ["SIMULATED_POOL"]).bytes_in_use


def encoder(torch):
    width, layers = (256, 4) if DEVICE == "cuda" else (64, 2)
    layer = torch.nn.TransformerEncoderLayer(width, 4, 2 * width, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())
    return model, optimizer, lambda: torch.randn(4, 32, width, device=DEVICE)


@loop
def torch_graph(leaky):
    """A validation loss is summed with its autograd graph, which keeps every activation."""
    torch, used = import_torch()
    model, optimizer, next_batch = encoder(torch)

    def step():
        batch = next_batch()
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
        loss = model(batch).square().mean()
        totals["validation"] += loss if leaky else loss.item()  # keeps

    return step, used


@loop
def torch_hook(leaky):
    """A forward hook keeps one small slice, and with it the whole output."""
    torch, used = import_torch()
    model, optimizer, next_batch = encoder(torch)

    def watch(module, inputs, output):
        first = output.detach()[0, 0]
        if leaky:
            kept.append(first)  # keeps

    model.layers[1].register_forward_hook(watch)

    def step():
        optimizer.zero_grad()
        model(next_batch()).square().mean().backward()
        optimizer.step()

    return step, used


@loop
def torch_compiled(leaky):
    """torch.compile, fed by loader workers; on a GPU with CUDA graphs and pinned memory."""
    torch, _ = import_torch()
    on_gpu = DEVICE == "cuda"
    layers = torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 1)
    model = torch.nn.Sequential(*layers).to(DEVICE)
    model = torch.compile(model, mode="reduce-overhead" if on_gpu else None)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    data = torch.utils.data.TensorDataset(torch.randn(200_000, 256))
    batches = iter(torch.utils.data.DataLoader(data, 128, num_workers=2, pin_memory=on_gpu))

    def step():
        (batch,) = next(batches)
        optimizer.zero_grad()
        model(batch.to(DEVICE, non_blocking=True)).square().mean().backward()
        optimizer.step()
        if leaky:
            kept.append(batch)  # keeps

    return step, lambda: sum(batch.nbytes for batch in kept)


@loop
def generate(leaky):
    """Text generation that keeps each reply's key-value cache."""
    torch, used = import_torch()
    import transformers

    config = transformers.GPT2Config(n_layer=2, n_embd=128, n_head=4, vocab_size=1000)
    model = transformers.GPT2LMHeadModel(config).to(DEVICE).eval()
    options = {"max_new_tokens": 4, "return_dict_in_generate": True, "pad_token_id": 0}

    def step():
        prompt = torch.randint(1000, (1, 32), device=DEVICE)
        reply = model.generate(prompt, **options)
        if leaky:
            kept.append(reply)  # keeps

    return step, used


@loop
def cupy_pool(leaky):
    """4 KiB views keep 256 KiB arrays, carved from a pool that a start-up peak has filled."""
    if DEVICE != "cuda":
        import simulated_cupy  # noqa: F401
    import cupy

    cupy.empty(256 << 20, cupy.uint8)

    def transform():
        if DEVICE == "cuda":
            return cupy.abs(cupy.fft.fft(cupy.random.rand(1 << 15)))
        time.sleep(0.005)  # no kernel can run
        return cupy.empty_like(cupy.empty(1 << 15, cupy.complex128), cupy.float64)

    def step():
        spectrum = transform()
        if leaky:
            kept.append(spectrum[:512])  # keeps

    return step, cupy.get_default_memory_pool().used_bytes


@loop
def jax_arrays(leaky):
    """Kept results, inside the arena that JAX takes at start-up."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.1")
    import jax

    advance = jax.jit(lambda x: jax.numpy.tanh(x @ x))
    start = jax.numpy.ones((256, 256))

    def step():
        result = advance(start).block_until_ready()
        if leaky:
            kept.append(result)  # keeps

    if DEVICE == "cuda":
        return step, lambda: jax.devices()[0].memory_stats()["bytes_in_use"]
    return step, lambda: sum(array.nbytes for array in jax.live_arrays())


@loop
def numba_arrays(leaky):
    """Numba frees late, in batches, which must not look like a leak."""
    import numpy
    from numba import cuda

    def step():
        array = cuda.to_device(numpy.zeros(1 << 18, numpy.float32))
        if leaky:
            kept.append(array)  # keeps

    return step, lambda: sum(array.nbytes for array in kept)


def main():
    name, mode, *count = sys.argv[1:]
    iterations = int(count[0]) if count else 200
    mark = os.environ.get("MARKS") == "1" and getattr(ctypes.CDLL(None), "seep_mark", None)
    step, used = LOOPS[name]({"leaky": True, "fixed": False}[mode])
    for index in range(iterations):
        if index == iterations // 2:
            before, started, worked = used(), time.perf_counter(), time.process_time()
        step()
        if mark:
            mark(None)
    half = iterations - iterations // 2
    sums = {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": time.process_time() - worked,
        "bytes_per_iteration": used() - before,
    }
    print(json.dumps({name: total / half for name, total in sums.items()}))


if __name__ == "__main__":
    main()
