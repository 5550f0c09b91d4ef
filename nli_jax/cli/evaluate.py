"""Score models, baselines and other methods' outputs on a benchmark."""

import argparse
from pathlib import Path

from nli_jax.cli.arguments import MODEL_HELP, positive
from nli_jax.errors import InputError

_BASELINES = {"grey-retinex": "grey Retinex", "colour-retinex": "colour Retinex"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "benchmark",
        choices=("mit", "rendered", "scene", "photos"),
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

    if arguments.benchmark != "scene" and not arguments.data:
        raise InputError(f"{arguments.benchmark} needs --data DIR")
    if arguments.benchmark == "photos" and arguments.save_inputs:
        raise InputError("--save-inputs is not for photos, which are files already")
    benchmark = {
        "mit": lambda: benchmarks.mit_benchmark(arguments.data, arguments.split),
        "rendered": lambda: benchmarks.rendered_benchmark(arguments.data, arguments.split),
        "scene": lambda: benchmarks.scene_benchmark(arguments.size),
        "photos": lambda: benchmarks.photo_benchmark(arguments.data, arguments.mask),
    }[arguments.benchmark]()
    arguments.output.mkdir(parents=True, exist_ok=True)
    if arguments.save_inputs:
        write_inputs(benchmark, arguments.output / "inputs", arguments.save_inputs)
        print(arguments.output / "inputs")
        return
    methods = gather_methods(
        benchmark.names,
        arguments.model,
        [_BASELINES[name] for name in arguments.baseline],
        arguments.outputs,
        arguments.linear_outputs,
    )
    report = evaluate(benchmark, methods)
    report.write(arguments.output)
    print(f"{report.markdown()}\n{arguments.output / 'report.html'}".lstrip())
