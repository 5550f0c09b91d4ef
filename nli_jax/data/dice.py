"""Random numbers and fields for one sample, on the device."""

import jax
import jax.numpy as jnp

from nli_jax.compiling import settled
from nli_jax.imaging.layers import Array
from nli_jax.planes import blurred


class Dice:
    """Scalars and small vectors are cut from one draw, which is far cheaper than a key for each."""

    def __init__(self, seed: Array, shape: tuple[int, ...]) -> None:
        """`shape` is the height and width of the fields."""
        scalars, pixels = jax.random.split(jax.random.key(seed))
        self._values = jax.random.uniform(scalars, (128,), minval=1e-6)
        self._used = 0
        bits = settled(jax.random.bits(pixels, shape))
        parts = [(bits >> 5 * i & 31).astype(jnp.float32) for i in range(6)]
        self._planes = [(part - 15.5) / 9.233 for part in parts]

    def uniform(self, low: Array = 0.0, high: Array = 1.0, count: int | None = None) -> jax.Array:
        start, self._used = self._used, self._used + (count or 1)
        assert self._used <= len(self._values)
        values = self._values[start : self._used]
        return low + (high - low) * (values if count else values[0])

    def log_uniform(self, low: Array, high: Array, count: int | None = None) -> jax.Array:
        return settled(low * (high / low) ** self.uniform(count=count))

    def chance(self, probability: Array) -> jax.Array:
        return self.uniform() < probability

    def cast(self, strength: Array) -> jax.Array:
        """A light's colour, [3, 1, 1]: warmer or cooler, and less often greener or pinker."""
        warm, green = jax.scipy.special.ndtri(self.uniform(count=2)) * strength
        return settled(jnp.exp(jnp.stack([warm, 0.3 * green, -1.3 * warm])))[:, None, None]

    def noise(self) -> jax.Array:
        """White, of mean 0 and variance 1: [H, W]. There are six of these, fields included."""
        return self._planes.pop()

    def field(self, down: Array, across: Array) -> jax.Array:
        """Noise that is smooth over so many pixels each way, of mean 0 and variance 1."""
        smooth = blurred(self.noise(), down, across)
        smooth -= smooth.mean()
        return settled(smooth * jax.lax.rsqrt((smooth**2).mean() + 1e-12))
