"""Recolour photographs and videos, change their gloss, or remove their highlights."""

import argparse
import dataclasses
from pathlib import Path

from nli_jax.cli.arguments import add_inputs, add_picture_options, pixel, report
from nli_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_inputs(parser)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=Path,
        help="a file, whose suffix gives its format; or a folder",
    )
    add_picture_options(parser)
    parser.add_argument(
        "--region", type=Path, metavar="MASK", help="edit only where this is white; or a folder"
    )
    paint = parser.add_argument_group("paint", "A COLOUR is sRGB: teal, '#008080' or 0,128,128.")
    paint.add_argument("--recolour", "--recolor", metavar="COLOUR", help="the new paint")
    paint.add_argument("--near", metavar="COLOUR", help="only the paint that is near this colour")
    paint.add_argument("--at", type=pixel, metavar="X,Y", help="only the paint of this pixel")
    paint.add_argument(
        "--tolerance", type=float, help="how near: 0.1 is one shade, 0.3 one hue (default: 0.3)"
    )
    gloss = parser.add_argument_group("gloss")
    strength = gloss.add_mutually_exclusive_group()
    strength.add_argument("--specular", type=float, metavar="GAIN", help="multiply the highlights")
    strength.add_argument(
        "--remove-highlights", action="store_const", const=0.0, dest="specular", help="a GAIN of 0"
    )
    gloss.add_argument(
        "--blur", type=float, metavar="PERCENT", help="spread the highlights: 1 is satin, 5 matte"
    )


def run(arguments: argparse.Namespace) -> None:
    from nli_jax.imaging.decoding import IMAGE_SUFFIXES
    from nli_jax.inference.edit import edit_file, edit_files
    from nli_jax.inference.editing import Edit
    from nli_jax.inference.inputs import VIDEO_SUFFIXES, list_inputs

    given = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Edit)}
    changes = {name: value for name, value in given.items() if value is not None}
    inputs, output, model = arguments.inputs, arguments.output, (arguments.model, arguments.linear)
    single = len(inputs) == 1 and not inputs[0].is_dir()
    if single and output.suffix and not output.is_dir():
        mask, region = (
            list_inputs(inputs, x)[0].mask() for x in (arguments.mask, arguments.region)
        )
        edit_file(inputs[0], output, mask, *model, region=region, **changes)
        report([output])
    elif output.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES and not output.is_dir():
        raise InputError(f"{output} is one file: for several inputs, name a folder")
    else:
        wanted = Edit(**changes)
        report(edit_files(inputs, output, arguments.mask, *model, arguments.region, wanted))
