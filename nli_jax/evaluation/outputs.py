"""Reads the layers that another program wrote."""

import collections
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nli_jax.errors import InputError
from nli_jax.evaluation.benchmarks import Case
from nli_jax.imaging.decoding import IMAGE_SUFFIXES
from nli_jax.imaging.layers import LAYER_NAMES, Layers
from nli_jax.imaging.reading import read_picture
from nli_jax.imaging.resampling import fitted, resize
from nli_jax.imaging.writing import read_scales
from nli_jax.text import fold

_WORDS = {
    "albedo": ("albedo", "reflectance", "r"),
    "shading": ("shading", "s"),
    "specular": ("specular",),
}
_LAYOUTS = ("{name}/{word}", "{name}_{word}", "{name}-{word}", "{word}/{name}")


class MissingOutputs(InputError):
    def __init__(self, message: str, found: int) -> None:
        super().__init__(message)
        self.found = found


class Outputs:
    """A method that looks its answers up. Every file is found before any is scored.

    A layer that is not `required` may be absent, but then for every image.
    """

    def __init__(
        self,
        folder: Path,
        names: Sequence[str],
        linear: bool | None,
        required: Sequence[str] = ("albedo", "shading"),
    ) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder")
        files = collections.defaultdict(list)
        for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
            if path.suffix.lower() in (*IMAGE_SUFFIXES, ".npy"):
                files[fold(path.relative_to(folder).with_suffix("").as_posix())].append(path)

        self._linear = linear
        self._paths: dict[str, dict[str, Path]] = {}
        for layer, words in _WORDS.items():
            found = self._paths[layer] = {}
            for name in names:
                keys = (fold(x.format(name=name, word=word)) for x in _LAYOUTS for word in words)
                options = [path for key in keys for path in files.get(key, ())]
                if options[1:]:
                    raise InputError(f"{options[0]} and {options[1]} are both {name}'s {layer}")
                found |= dict.fromkeys([name], options[0]) if options else {}
            missing = [name for name in names if name not in found]
            if missing and (found or layer in required):
                raise MissingOutputs(
                    f"{folder} has no {layer} for {len(missing)} of {len(names)} images: "
                    f"the first would be {missing[0]}/{layer}.png or {missing[0]}_{layer}.png",
                    len(found),
                )

    def __call__(self, name: str, case: Case) -> Layers:
        layers = self._read(name, case, self._linear)
        # A wrong gamma would pass for a poor method. But then only the other reading adds up.
        if self._paths["shading"] and (misfit := _misfit(layers, case)) > 0.05:
            other = self._read(name, case, None if self._linear else True)
            if _misfit(other, case) < misfit / 10:
                space, flag = ("sRGB", "") if self._linear else ("linear", "linear-")
                raise InputError(
                    f"{self._paths['albedo'][name]} and its shading give the image back only "
                    f"if they are {space}: pass their folder as --{flag}outputs"
                )
        return layers

    def _read(self, name: str, case: Case, linear: bool | None) -> Layers:
        albedo, shading, specular = (
            _read_layer(self._paths[layer][name], case, linear)
            if self._paths[layer]
            else np.full_like(case.image, layer == "shading")
            for layer in LAYER_NAMES
        )
        return Layers(albedo, shading, specular, case.mask)


def _read_layer(path: Path, case: Case, linear: bool | None) -> np.ndarray:
    source = _read_array(path, case.mask) if path.suffix.lower() == ".npy" else path
    try:
        layer = read_picture(source, linear).rgb * read_scales(path.parent).get(path.name, 1)
    except InputError as error:
        raise InputError(str(error).replace("the image", str(path), 1)) from None
    if case.truth is None and fitted(layer.shape[:2], max(case.mask.shape)) == case.mask.shape:
        return resize(layer, case.mask.shape)
    if layer.shape != case.image.shape:
        wrong, right = ("{1}x{0}".format(*x.shape) for x in (layer, case.image))
        raise InputError(f"{path} is {wrong}, but its image is {right}")
    return layer


def _read_array(path: Path, mask: np.ndarray) -> np.ndarray:
    """Many programs leave NaN outside the mask."""
    try:
        array = np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged, or not an array of numbers") from error
    if array.shape[:2] == mask.shape:
        array[mask == 0] = 0
    return array


def _misfit(layers: Layers, case: Case) -> float:
    """How far albedo * shading is, at its best scale, from the image less the specular."""
    inside = case.mask > 0
    product = (layers.albedo * layers.shading)[inside].astype(float).ravel()
    diffuse = (case.image - layers.specular * (case.glossy is None))[inside].astype(float).ravel()
    cosine = product @ diffuse / max(np.linalg.norm(product) * np.linalg.norm(diffuse), 1e-30)
    return float(np.sqrt(max(1 - cosine**2, 0)))
