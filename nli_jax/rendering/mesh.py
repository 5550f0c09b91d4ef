"""Triangles with a colour on each side."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

NO_TEXTURE = -1


@dataclasses.dataclass(frozen=True, eq=False)
class Mesh:
    """F two-sided triangles. Side 0 is the one from which the corners run anticlockwise.

    Attributes:
        corners: [F, 3, 3] float32 positions; Y is up.
        normals: [F, 3, 3] unit shading normals of side 0, at the corners.
        colours: [F, 2, 3, 3] linear albedo by side and corner; a texture multiplies it.
        uv: [F, 2, 3, 2] texture coordinates, with (0, 0) at a texture's bottom left. They wrap.
        texture: [F, 2] index into `textures`, or NO_TEXTURE.
        textures: [h, w, 3] linear images.
        subject: [F] bool; False for the ground and neighbours, which the mask leaves out.
    """

    corners: np.ndarray
    normals: np.ndarray
    colours: np.ndarray
    uv: np.ndarray
    texture: np.ndarray
    textures: tuple[np.ndarray, ...]
    subject: np.ndarray

    @classmethod
    def of(
        cls,
        corners: np.ndarray,
        normals: np.ndarray | None = None,
        colour: np.ndarray | float = 1.0,
        uv: np.ndarray | None = None,
        texture: np.ndarray | None = None,
    ) -> Self:
        """Triangles that look the same from both sides; flat-shaded unless `normals` are given.

        `colour` broadcasts to [F, 3, 3], and `uv` is [F, 3, 2].
        """
        count = len(corners)
        if normals is None:
            normals = normalised(area_vectors(corners))[:, None].repeat(3, axis=1)

        def both_sides(values: np.ndarray | float, width: int) -> np.ndarray:
            one = np.broadcast_to(np.asarray(values, np.float32), (count, 3, width))
            return np.stack([one, one], axis=1)

        return cls(
            corners=corners.astype(np.float32),
            normals=normals.astype(np.float32),
            colours=both_sides(colour, 3),
            uv=both_sides(0.0 if uv is None else uv, 2),
            texture=np.full((count, 2), NO_TEXTURE if texture is None else 0, np.int32),
            textures=() if texture is None else (texture,),
            subject=np.ones(count, bool),
        )

    def __len__(self) -> int:
        return len(self.corners)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corners of the bounding box."""
        axes = [self.corners[..., axis] for axis in range(3)]
        return np.array([a.min() for a in axes]), np.array([a.max() for a in axes])

    def moved(
        self,
        scale: float = 1.0,
        offset: np.ndarray | float = 0.0,
        rotation: np.ndarray | None = None,
    ) -> Self:
        """Rotated by a [3, 3] matrix, then scaled, then shifted."""
        corners, normals = self.corners, self.normals
        if rotation is not None:
            corners, normals = corners @ rotation.T, normals @ rotation.T
        corners = (corners * scale + offset).astype(np.float32)
        return dataclasses.replace(self, corners=corners, normals=normals.astype(np.float32))

    def centred(self) -> Self:
        """At the origin, with a bounding-box diagonal of 1, as the paper places its objects."""
        low, high = self.bounds()
        return self.moved(offset=-(low + high) / 2).moved(1 / float(np.linalg.norm(high - low)))

    def painted(self, texture: np.ndarray, uv: np.ndarray) -> Self:
        """The same surface under one texture; uv: [F, 3, 2]."""
        return self.of(self.corners, self.normals, uv=uv, texture=texture)


_PER_FACE = [field.name for field in dataclasses.fields(Mesh) if field.name != "textures"]


def merge(meshes: Sequence[Mesh]) -> Mesh:
    """One mesh with the triangles of all. A texture that several share is kept once."""
    textures = {id(t): t for mesh in meshes for t in mesh.textures}
    slot = {key: index for index, key in enumerate(textures)}
    joined = {name: np.concatenate([getattr(m, name) for m in meshes]) for name in _PER_FACE}
    joined["texture"] = np.concatenate(
        [
            np.array([*(slot[id(t)] for t in mesh.textures), NO_TEXTURE], np.int32)[mesh.texture]
            for mesh in meshes
        ]
    )
    return Mesh(**joined, textures=tuple(textures.values()))


def area_vectors(corners: np.ndarray) -> np.ndarray:
    """Each triangle's normal times twice its area: [F, 3, 3] -> [F, 3]."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def normalised(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors along the last axis; zero stays zero."""
    length = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(length, 1e-30)[..., None]
