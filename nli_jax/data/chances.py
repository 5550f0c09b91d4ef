"""How often each change is made to a training image. A config's `data.chances` holds these."""

from typing import NamedTuple


class Chances(NamedTuple):
    """Each is a share of the samples, from 0 to 1."""

    relief: float = 0.15  # Bumps and fur too fine for a mesh, in the shading and the specular.
    grain: float = 0.1  # The same patterns, as paint.
    blush: float = 0.3  # Slow changes of colour, as on fruit, which are not a sheen.
    markings: float = 0.15  # Pale paint that follows the shape, as a belly or a rim does.
    gloss: float = 0.6  # The traced specular.
    glaze: float = 0.3  # Of those, highlights that are smaller and brighter.
    haze: float = 0.85  # The faint reflection of a rough surface.
    tinted_light: float = 0.25  # No white balance, or a wrong one.
    zoom: float = 0.4  # Nearer, or further away.
    tone_curve: float = 0.45
    jpeg: float = 0.25  # And, as often, sharpening.
    no_mask: float = 0.3
    rough_mask: float = 0.2
    # Of renders with no lamps, as the paper's are: those that only change their colours.
    plain: float = 0.0
