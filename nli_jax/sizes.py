"""The sizes at which a network can work. Configs need them before JAX is imported."""

SIZE_STEP = 32
"""Heights and widths must be multiples of this."""

SIZES = range(SIZE_STEP, 2048 + 1, SIZE_STEP)
