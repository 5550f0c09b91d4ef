"""ResNet-18 (He et al., 2016), with each batch normalisation folded into its convolution."""

from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from nli_jax.models.convolution import Conv

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ResNet18(nn.Module):
    """From sRGB in 0..1 to the outputs of the stem and the four stages. Names are timm's."""

    @nn.compact
    def __call__(self, encoded: jax.Array) -> list[jax.Array]:
        x = ((encoded - jnp.array(_MEAN)) / jnp.array(_SPREAD)).astype(encoded.dtype)
        maps = [nn.relu(nn.Conv(64, (7, 7), 2, padding=3, dtype=x.dtype, name="conv1")(x))]
        x = nn.max_pool(maps[0], (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage, channels in enumerate((64, 128, 256, 512), start=1):
            for block in range(2):
                name, stride = f"layer{stage}.{block}", 1 + (stage > 1 and block == 0)
                y = nn.relu(Conv(channels, stride, name=f"{name}.conv1")(x))
                if stride > 1:
                    shortcut = nn.Dense(channels, dtype=x.dtype, name=f"{name}.downsample.0")
                    x = shortcut(x[:, ::2, ::2])
                x = nn.relu(x + Conv(channels, name=f"{name}.conv2")(y))
            maps.append(x)
        return maps


def from_torch(weights: Mapping[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
    """`ResNet18`'s parameters, from a PyTorch state dict."""
    params = {}
    for key, kernel in weights.items():
        if kernel.ndim == 4:
            name = key.removesuffix(".weight")
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
            kernel = kernel.transpose(2, 3, 1, 0) * scale
            params[name] = {
                "kernel": kernel[0, 0] if len(kernel) == 1 else kernel,
                "bias": weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale,
            }
    return params
