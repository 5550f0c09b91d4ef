"""Looks colours up: in textures, and at points on a mesh."""

from collections.abc import Sequence

import numpy as np

from nli_jax.rendering.mesh import Mesh


class Atlas:
    """Textures of any sizes in one array, so that one look-up serves all of them."""

    def __init__(self, textures: Sequence[np.ndarray]) -> None:
        # A copied last row and column let a bilinear look-up wrap without a second modulo.
        padded = [np.pad(t, ((0, 1), (0, 1), (0, 0)), mode="wrap") for t in textures]
        self._texels = np.concatenate([t.reshape(-1, 3) for t in padded]).T.astype(np.float32, "C")
        self._height, self._width = np.array([t.shape[:2] for t in textures], np.int32).T
        sizes = (self._height + 1) * (self._width + 1)
        self._start = np.cumsum(sizes) - sizes

    def sample(self, index: np.ndarray | int, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Bilinear, wrapping look-ups, with (0, 0) at the bottom left: [N] each -> [3, N]."""
        width = self._width[index]
        column, right = _split(u, width)
        row, down = _split(-v, self._height[index])
        top = self._start[index] + row * (width + 1) + column

        def along(left: np.ndarray) -> np.ndarray:
            colour = self._texels.take(left, axis=1)
            return colour + (self._texels.take(left + 1, axis=1) - colour) * right

        upper = along(top)
        return upper + (along(top + width + 1) - upper) * down


def _split(coordinate: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The texel before a coordinate, and the way from its centre to the next one's."""
    position = (coordinate - np.floor(coordinate)) * size.astype(np.float32) - np.float32(0.5)
    before = np.floor(position)
    texel = before.astype(np.int32)
    return np.where(texel < 0, size - 1, texel), position - before


class SurfaceColour:
    """A mesh's albedo at any point of it."""

    def __init__(self, mesh: Mesh) -> None:
        # [corner, channel, face * 2 + side]: NumPy is quickest with the long axis last.
        self._colours = np.ascontiguousarray(mesh.colours.reshape(-1, 3, 3).transpose(1, 2, 0))
        self._uv = np.ascontiguousarray(mesh.uv.reshape(-1, 3, 2).transpose(1, 2, 0))
        self._blended = bool((self._colours != self._colours[:1]).any())
        self._texture = mesh.texture.ravel()
        # NO_TEXTURE, as an index, picks the white one at the end.
        self._atlas = Atlas([*mesh.textures, np.ones((1, 1, 3))]) if mesh.textures else None

    def at(self, face: np.ndarray, side: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
        """face, side: [N]; barycentric: [2, N], the weights of corners 1 and 2. Gives [3, N]."""
        index = 2 * face + side

        def interpolate(values: np.ndarray) -> np.ndarray:
            a, b, c = values.take(index, axis=-1)
            return a + (b - a) * barycentric[0] + (c - a) * barycentric[1]

        colour = interpolate(self._colours) if self._blended else self._colours[0].take(index, -1)
        if self._atlas is not None:
            colour *= self._atlas.sample(self._texture.take(index), *interpolate(self._uv))
        return colour
