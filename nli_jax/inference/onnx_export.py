"""Writes a model's network as an ONNX graph that takes any number and size of images."""

import logging
from pathlib import Path

import jax

from nli_jax.compiling import portable
from nli_jax.errors import InputError, needs_extra
from nli_jax.files import atomic
from nli_jax.imaging.layers import LAYER_NAMES
from nli_jax.inference.model import Model, look
from nli_jax.networks import SIZE_STEP

ONNX_VERSION = 1
_OPSET = 21


def write_onnx(path: Path, model: Model) -> None:
    if model.settings["name"] == "direct_intrinsics":  # jax2onnx cannot convert its pooling.
        raise InputError("Direct Intrinsics cannot be written as ONNX: use .safetensors")
    with needs_extra("onnx"):
        import jax2onnx
        import onnx
    logging.getLogger("jax2onnx").setLevel(logging.ERROR)

    def layers(image: jax.Array, mask: jax.Array, _: jax.Array) -> tuple[jax.Array, ...]:
        return look(model.network, model.variables, image, mask)[:3]

    # jax2onnx reads H and W only from an input that has them as its sides.
    frame = "B", f"{SIZE_STEP}*H", f"{SIZE_STEP}*W"
    with portable():
        exported = jax2onnx.to_onnx(
            layers,
            [(*frame, 3), frame, ("B", "H", "W")],
            model_name="nli_jax",
            opset=_OPSET,
            input_names=["image", "mask", "blocks"],
            output_names=LAYER_NAMES,
        )
    graph = exported.graph
    del graph.input[2]
    del graph.value_info[:]  # Some wrongly call two sizes equal; a runtime infers them itself.
    every = {"starts": 0, "ends": 2**62, "steps": SIZE_STEP}
    values = {name: [value] * 2 for name, value in every.items()} | {"axes": [1, 2]}
    names = [f"blocks_{name}" for name in ("starts", "ends", "axes", "steps")]
    graph.initializer.extend(
        onnx.helper.make_tensor(f"blocks_{name}", onnx.TensorProto.INT64, [2], value)
        for name, value in values.items()
    )
    graph.node.insert(0, onnx.helper.make_node("Slice", ["mask", *names], ["blocks"]))
    onnx.helper.set_model_props(
        exported, {"nli_jax_version": str(ONNX_VERSION), "size": str(model.settings["size"])}
    )
    with atomic(path) as partial:
        onnx.save(exported, partial)
