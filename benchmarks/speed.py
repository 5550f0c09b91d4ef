"""Times us beside the paper's network in PyTorch, taking turns, at 256x256.

pip install torch && python benchmarks/speed.py [--no-compile] [--rounds N]

It uses the GPU if both libraries see one, and otherwise the CPU.
"""

import argparse
import contextlib
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import loky
import numpy as np
import torch
import torch_mirror_link

import nli_jax
from nli_jax.data.augmentation import Example, as_rendered, compose_batch
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.losses import paper_loss
from nli_jax.models import MirrorLink
from nli_jax.rendering.tracer import Render
from nli_jax.training.config import paper_recipe
from nli_jax.training.devices import AXIS, Devices
from nli_jax.training.state import TrainState, build_optimizer, initial_variables
from nli_jax.training.step import make_step, no_losses

SIZE = 256
Runs = dict[str, Callable[[], object]]


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape, np.float32)


def our_inference(dtype: str, batch: int) -> Callable[[], object]:
    network = MirrorLink(dtype=dtype)
    variables, images = initial_variables(network, 0), jax.device_put(noise(batch, SIZE, SIZE, 3))
    apply = jax.jit(network.apply)
    return lambda: jax.block_until_ready(apply(variables, images))


def our_training(dtype: str, batch: int, devices: Devices) -> Callable[[], object]:
    """The loop's own step, which also composes the input and its edge weight."""

    def objective(apply: Any, _: Any, examples: Example) -> dict[str, jax.Array]:
        sample = compose_batch(as_rendered, examples)
        return paper_loss(apply(sample.image, sample.mask), sample.truth, sample.image)

    network = MirrorLink(axis_name=AXIS, dtype=dtype)
    optimizer, variables = (
        build_optimizer(paper_recipe().optimizer, 10**6),
        initial_variables(network, 0),
    )
    state = devices.replicate(TrainState(variables, optimizer.init(variables["params"])))
    rgb, mask = noise(batch, SIZE, SIZE, 3), np.ones((batch, SIZE, SIZE), np.float32)
    render = Render(rgb, rgb[:, None], rgb[:, None] / 9, mask, mask, rgb)
    examples = devices.share(Example(render, rgb, np.zeros(batch, np.uint32)))
    step = devices.spread(make_step(network, optimizer, objective), donate=True)
    running = devices.replicate(no_losses(LAYER_NAMES))

    def run() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(step(state, running, examples))

    return run


def peer(
    device: str, dtype: str, batch: int, compiled: bool, training: bool
) -> Callable[[], object]:
    network: Any = torch_mirror_link.MirrorLink()
    assert sum(p.numel() for p in network.parameters()) == 19_882_923
    network = network.to(device, memory_format=torch.channels_last).train(training)
    images = torch.tensor(noise(batch, SIZE, SIZE, 3), device=device).permute(0, 3, 1, 2)
    truth, optimizer = torch.stack([images] * 3), torch.optim.Adadelta(network.parameters())
    if not training:
        network = network.to(getattr(torch, dtype))
        images = images.to(getattr(torch, dtype))

    def forward() -> Any:
        with torch.autocast(device, torch.bfloat16, enabled=training and dtype == "bfloat16"):
            found = network(images)
        return torch_mirror_link.loss(found, truth, images) if training else found

    function = torch.compile(forward) if compiled else forward

    def run() -> None:
        with contextlib.nullcontext() if training else torch.inference_mode():
            result = function()
        if training:
            optimizer.zero_grad()
            result.backward()
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return run


def take_turns(title: str, runs: Runs, rounds: int, repeats: int) -> None:
    """Prints each run's median time, after one call to warm it."""
    times: dict[str, list[float]] = {}
    for name, run in runs.items():
        try:
            run()
            times[name] = []
        except torch._dynamo.exc.TorchDynamoException as error:
            print(f"{name} does not run here: {str(error).splitlines()[0]}")
    for _ in range(rounds):
        for name, found in times.items():
            time.sleep(0.3)  # The last one's threads spin for a while.
            for _ in range(repeats):
                start = time.perf_counter()
                runs[name]()
                found.append(time.perf_counter() - start)
    print(f"\n| {title} | ms |\n|---|---|")
    for name, found in times.items():
        print(f"| {name} | {1000 * statistics.median(found):.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    jax.config.update("jax_num_cpu_devices", np.gcd(loky.cpu_count(True), 4).item())
    gpu = jax.default_backend() == "gpu"
    if gpu != torch.cuda.is_available():
        raise SystemExit("Only one of JAX and PyTorch sees the GPU.")
    torch.backends.cudnn.benchmark = True
    device, devices = ("cuda", Devices(jax.devices()[:1])) if gpu else ("cpu", Devices())
    types = ["bfloat16"] if gpu else ["float32"]
    if not gpu and torch.ops.mkldnn._is_mkldnn_bf16_supported():
        types.append("bfloat16")
    elif not gpu:
        print("This CPU has no bfloat16 kernels in PyTorch, so float32 is its best precision.")

    def peers(batch: int, training: bool) -> Runs:
        return {
            f"PyTorch {dtype}{', compiled' * compiled}": peer(
                device, dtype, batch, compiled, training
            )
            for dtype in types
            for compiled in (False, True)[: 1 + (not arguments.no_compile)]
        }

    print(f"JAX {jax.__version__}, PyTorch {torch.__version__}, {jax.devices()[0].device_kind}")
    for batch in (1, 32) if gpu else (1,):
        runs = {f"MirrorLink {types[0]}": our_inference(types[0], batch)} | peers(batch, False)
        if batch == 1:
            image = noise(SIZE, SIZE, 3)
            runs = {"nli_jax.decompose": lambda image=image: nli_jax.decompose(image)} | runs  # type: ignore[misc]
        take_turns(f"inference, batch {batch}", runs, arguments.rounds, 8)
    for batch in (4, 32) if gpu else (4,):
        runs = {f"MirrorLink {types[0]}": our_training(types[0], batch, devices)} | peers(
            batch, True
        )
        take_turns(f"training step, batch {batch}", runs, arguments.rounds, 8 if gpu else 1)


if __name__ == "__main__":
    main()
