"""Saves a model in a form that travels."""

from pathlib import Path

from nli_jax.errors import InputError
from nli_jax.files import refuse_to_overwrite
from nli_jax.inference.model import DEFAULT, DEFAULT_WEIGHTS, load_model
from nli_jax.inference.onnx_export import write_onnx
from nli_jax.inference.weights import write_weights


def export_model(model: str, output: Path) -> None:
    """The suffix chooses between a weights file and ONNX."""
    if output.suffix not in (".safetensors", ".onnx"):
        raise InputError(f"{output} must end in .safetensors or .onnx")
    refuse_to_overwrite([DEFAULT_WEIGHTS if model == DEFAULT else Path(model)], [output])
    trained = load_model(model, any_kind=output.suffix != ".onnx")
    if output.suffix == ".onnx":
        write_onnx(output, trained)
    else:
        write_weights(output, trained.settings, trained.variables)
