"""Makes a clean surface out of the triangles that a modelling tool left."""

import dataclasses

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from nli_jax.rendering.mesh import NO_TEXTURE, Mesh, area_vectors, normalised

CREASE_DEGREES = 35.0
_WELD_STEPS = 1 << 20


def weld(corners: np.ndarray) -> np.ndarray:
    """Numbers points, [..., 3] -> [...]; those within a millionth of the mesh's size agree."""
    points = corners.reshape(-1, 3).astype(np.float64)
    points -= points.min(axis=0)
    cells = np.rint(points * (_WELD_STEPS / points.max())).astype(np.int64)
    keys = (cells[:, 0] << 42) | (cells[:, 1] << 21) | cells[:, 2]
    return np.unique(keys, return_inverse=True)[1].reshape(corners.shape[:-1])


def crease_normals(corners: np.ndarray) -> np.ndarray:
    """Corner normals [F, 3, 3] that are smooth across gentle edges and sharp across creases.

    Each side of each corner is a node of a graph, and gentle edges join nodes. So neighbours may be
    wound either way, and the time does not grow with the square of the number of faces at a vertex.
    """
    vertices = weld(corners)
    face_normals = normalised(area_vectors(corners))
    start = np.arange(vertices.size)
    end = np.roll(start.reshape(-1, 3), -1, axis=1).ravel()
    ids = vertices.ravel()
    rising = ids[start] < ids[end]
    low, high = np.where(rising, start, end), np.where(rising, end, start)
    edges = ids[low] * (int(ids.max()) + 1) + ids[high]
    order = np.argsort(edges, kind="stable")
    shared = edges[order[1:]] == edges[order[:-1]]
    one, other = order[:-1][shared], order[1:][shared]

    flipped = rising[one] == rising[other]
    cosine = np.einsum("ij,ij->i", face_normals[one // 3], face_normals[other // 3])
    gentle = np.where(flipped, -cosine, cosine) > np.cos(np.radians(CREASE_DEGREES))
    one, other, flipped = one[gentle], other[gentle], flipped[gentle]
    links = [
        (2 * c[one] + side, 2 * c[other] + (side ^ flipped)) for c in (low, high) for side in (0, 1)
    ]
    rows, columns = np.concatenate(links, axis=1)
    graph = sparse.coo_array((np.ones(len(rows), bool), (rows, columns)), shape=(2 * ids.size,) * 2)
    count, group = csgraph.connected_components(graph, directed=False)
    front, back = group[0::2], group[1::2]

    along = normalised(np.roll(corners, -1, axis=1) - corners)
    angle = np.arccos(np.clip(-np.einsum("fci,fci->fc", along, np.roll(along, 1, axis=1)), -1, 1))
    weighted = (face_normals[:, None] * angle[..., None]).reshape(-1, 3)
    sums = [np.bincount(front, w, count) - np.bincount(back, w, count) for w in weighted.T]
    return agreeing_normals(corners, np.stack(sums, axis=-1)[front].reshape(-1, 3, 3))


def agreeing_normals(corners: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Unit normals on side 0 of their faces. One that is zero, or lies in its face, is replaced."""
    flat = normalised(area_vectors(corners))[:, None]
    normals = normalised(np.nan_to_num(normals))
    cosine = np.einsum("fci,fci->fc", normals, np.broadcast_to(flat, normals.shape))[..., None]
    return np.where(np.abs(cosine) > 0.1, normals * np.sign(cosine), flat).astype(np.float32)


def merge_doubled_faces(mesh: Mesh) -> Mesh:
    """Makes one triangle of those that share all three corners, and drops those with no area.

    Each side shows the copy that faces it, except that a textured copy beats a plain one.
    """
    vertices = weld(mesh.corners)
    order = np.argsort(vertices, axis=1)
    ids = np.take_along_axis(vertices, order, axis=1)
    backwards = order[:, 1] != (order[:, 0] + 1) % 3
    plain = mesh.texture[:, 0] == NO_TEXTURE
    valid = np.flatnonzero((ids[:, 0] != ids[:, 1]) & (ids[:, 1] != ids[:, 2]))

    def best_copies(wrong_way: np.ndarray) -> np.ndarray:
        ranked = valid[np.lexsort((wrong_way[valid], plain[valid], *ids[valid].T))]
        return ranked[np.diff(ids[ranked], axis=0, prepend=-1).any(axis=1)]

    # With its corners in order of their numbers, a face's side 0 belongs to a forwards copy.
    copies = np.stack([best_copies(backwards), best_copies(~backwards)], axis=1)
    first = copies[:, 0]
    corner = order[copies]
    turn = np.where(backwards[first], -1, 1).astype(np.float32)[:, None, None]
    return dataclasses.replace(
        mesh,
        corners=mesh.corners[first[:, None], corner[:, 0]],
        normals=mesh.normals[first[:, None], corner[:, 0]] * turn,
        colours=mesh.colours[copies[..., None], 0, corner],
        uv=mesh.uv[copies[..., None], 0, corner],
        texture=mesh.texture[copies, 0],
        subject=mesh.subject[first],
    )
