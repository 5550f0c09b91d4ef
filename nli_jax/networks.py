"""What a config must know of the networks before JAX is imported."""

SIZE_STEP = 32
"""Heights and widths must be multiples of this."""

SIZES = range(SIZE_STEP, 2048 + 1, SIZE_STEP)

LIGHTNESS = ("lightness_hsc", "lightness_cnn", "lightness_imagenet")
"""The networks that give a lightness map, and no layers."""
