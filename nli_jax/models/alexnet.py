"""AlexNet's five convolutions, as CaffeNet orders them."""

import flax.linen as nn
import jax
import jax.numpy as jnp


def pool(x: jax.Array) -> jax.Array:
    return nn.max_pool(x, window_shape=(3, 3), strides=(2, 2), padding="SAME")


def _normalise(x: jax.Array) -> jax.Array:
    """Local response normalisation, over five neighbouring channels."""
    squares = jnp.pad(x * x, ((0, 0), (0, 0), (0, 0), (2, 2)))
    total = sum(squares[..., i : i + x.shape[-1]] for i in range(5))
    return x * (1 + 1e-4 / 5 * total) ** -0.75


class AlexNet(nn.Module):
    """From [B, H, W, 3] to each layer's output; the last is [B, H / 32, W / 32, 256 * width]."""

    width: float
    kernel_init: nn.initializers.Initializer
    bias: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> list[jax.Array]:
        def layer(
            x: jax.Array, channels: int, size: int, stride: int = 1, groups: int = 1, bias: int = 0
        ) -> jax.Array:
            # A convolution for each group: XLA's grouped gradient is slow on a CPU.
            outputs = [
                nn.Conv(
                    2 // groups * max(1, round(channels * self.width / 2)),
                    (size, size),
                    stride,
                    padding=size // 2,
                    dtype=x.dtype,
                    kernel_init=self.kernel_init,
                    bias_init=nn.initializers.constant(bias),
                )(part)
                for part in jnp.split(x, groups, axis=-1)
            ]
            return nn.relu(jnp.concatenate(outputs, axis=-1))

        first = layer(x, 96, 11, stride=4)
        second = layer(_normalise(pool(first)), 256, 5, groups=2, bias=self.bias)
        third = layer(_normalise(pool(second)), 384, 3)
        fourth = layer(third, 384, 3, groups=2)
        return [first, second, third, fourth, pool(layer(fourth, 256, 3, groups=2, bias=self.bias))]
