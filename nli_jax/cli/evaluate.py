"""Score models, baselines and other methods' outputs on a benchmark."""

import argparse
from pathlib import Path

from nli_jax.cli.arguments import MODEL_HELP, positive
from nli_jax.errors import InputError

_BASELINES = {"grey-retinex": "grey Retinex", "colour-retinex": "colour Retinex"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "benchmark",
        choices=("mit", "rendered", "scene", "photos", "iiw"),
        help="photos have no truth, and get only pictures",
    )
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="the benchmark's download, a built data set's folder, or your photographs",
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="OUT", help="gets report.html and more"
    )
    parser.add_argument(
        "--split", choices=("train", "test"), default="test", help="choose models on train only"
    )
    parser.add_argument("--mask", type=Path, help="for photos: one mask, or a folder of them")
    parser.add_argument("--size", type=positive, default=256, help="of the scene (default: 256)")
    parser.add_argument(
        "--tune-on", type=positive, metavar="N", help="for iiw: choose delta on N training pictures"
    )
    parser.add_argument(
        "--save-inputs",
        choices=("png", "exr"),
        help="only write the test images to OUT/inputs, for another method to decompose",
    )
    rows = parser.add_argument_group(
        "methods", "Each may be repeated; a path may be NAME=PATH. With none, the default model."
    )
    rows.add_argument("--model", action="append", default=[], help=MODEL_HELP)
    rows.add_argument("--baseline", action="append", default=[], choices=_BASELINES)
    for flag, meaning in (
        ("--outputs", "another method's <image>/albedo, shading and, if it has one, specular"),
        ("--linear-outputs", "the same, where integer files are linear and not sRGB"),
    ):
        rows.add_argument(flag, action="append", default=[], metavar="DIR", help=meaning)


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.evaluation import benchmarks
    from nli_jax.evaluation.evaluate import evaluate, write_inputs
    from nli_jax.evaluation.methods import gather_methods

    kind, data, output = arguments.benchmark, arguments.data, arguments.output
    if kind != "scene" and not data:
        raise InputError(f"{kind} needs --data DIR")
    if kind in ("photos", "iiw") and arguments.save_inputs:
        raise InputError(f"--save-inputs is not for {kind}, whose pictures are files already")
    baselines = [_BASELINES[name] for name in arguments.baseline]
    rows = arguments.model, baselines, arguments.outputs, arguments.linear_outputs
    output.mkdir(parents=True, exist_ok=True)
    if kind == "iiw":
        from nli_jax.evaluation.lightness import evaluate_iiw

        report = evaluate_iiw(data, *rows, arguments.split, arguments.tune_on)
    else:
        benchmark = {
            "mit": lambda: benchmarks.mit_benchmark(data, arguments.split),
            "rendered": lambda: benchmarks.rendered_benchmark(data, arguments.split),
            "scene": lambda: benchmarks.scene_benchmark(arguments.size),
            "photos": lambda: benchmarks.photo_benchmark(data, arguments.mask),
        }[kind]()
        if arguments.save_inputs:
            write_inputs(benchmark, output / "inputs", arguments.save_inputs)
            print(output / "inputs")
            return
        report = evaluate(benchmark, gather_methods(benchmark.names, *rows))
    report.write(output)
    print(f"{report.markdown()}\n{output / 'report.html'}".lstrip())
