"""How well a model takes real highlights off, and how steady its albedo is, on MIT's objects.

python benchmarks/highlights.py MIT [--split train] [--model default]
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image

from nli_jax.data import mit
from nli_jax.imaging.colour import linear_to_srgb, srgb_to_linear
from nli_jax.imaging.layers import Layers
from nli_jax.imaging.resampling import resize, resize_object
from nli_jax.inference.model import Model, load_model


def measure(model: Model, folders: list[Path]) -> dict[str, float]:
    """Means over the objects; but the specular's errors are summed before they are divided."""
    rows = [_measure_object(model, folder) for folder in folders]
    means = {name: float(np.nanmean([row[name] for row in rows])) for name in rows[0]}
    return {"specular error over none": means.pop("error") / means.pop("none")} | means


def _measure_object(model: Model, folder: Path) -> dict[str, float]:
    truth = mit.read_truth(folder)
    matte, glossy = (mit.read_image(folder, name) for name in ("diffuse", "original"))
    mask, inside = truth.mask, truth.mask > 0

    def gain(image: np.ndarray, layers: Layers, wanted: np.ndarray) -> float:
        """In dB of PSNR, between the object's sRGB values."""
        before, after = (
            np.mean((linear_to_srgb(x[inside].clip(0, 1)) - linear_to_srgb(wanted[inside])) ** 2)
            for x in (image, image - layers.specular)
        )
        return 10 * np.log10(before / after)

    # As a camera would expose it: the brightest matte parts are just white, so highlights clip.
    exposure = 1 / np.percentile(matte[inside].max(axis=-1), 99)
    snapshot, wanted = _through_jpeg(glossy * exposure), _through_jpeg(matte * exposure)
    found, plain = model.decompose(glossy, mask), model.decompose(matte, mask)
    white = inside & (truth.albedo.min(axis=-1) > 0.6 * truth.albedo[inside].max())

    half = tuple(extent // 2 for extent in mask.shape)
    small_mask = (resize(mask, half) > 0.99).astype(np.float32)
    small = model.decompose(resize(matte, half), small_mask).albedo
    return {
        "error": np.mean((found.specular - truth.specular)[inside] ** 2),
        "none": np.mean(truth.specular[inside] ** 2),
        "dB gained": gain(glossy, found, matte),
        "dB gained, no mask": gain(glossy, model.decompose(glossy, np.ones_like(mask)), matte),
        "dB gained, clipped JPEG": gain(snapshot, model.decompose(snapshot, mask), wanted),
        "% of matte white called specular": (
            100 * plain.specular[white].sum() / matte[white].sum()
            if white.sum() > 0.2 * inside.sum()
            else np.nan
        ),
        "% change of albedo at half the exposure": _change(
            model.decompose(matte / 2, mask).albedo, plain.albedo, mask
        ),
        "% change of albedo at half the size": _change(
            small, resize_object(plain.albedo, mask, half), small_mask
        ),
    }


def _through_jpeg(image: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    codes = np.rint(255 * linear_to_srgb(image.clip(0, 1))).astype(np.uint8)
    Image.fromarray(codes).save(file, "JPEG", quality=92)
    return srgb_to_linear(np.asarray(Image.open(file), np.float32) / 255)


def _change(albedo: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> float:
    return 100 * np.abs(albedo - reference)[mask > 0].mean() / reference[mask > 0].mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mit", type=Path)
    parser.add_argument("--split", choices=mit.SPLITS, default="train")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    objects = mit.find_objects(arguments.mit, arguments.split)
    for name, value in measure(load_model(arguments.model), objects).items():
        print(f"{value:7.2f}  {name}")
