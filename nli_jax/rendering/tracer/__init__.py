"""The path tracer: the one place that imports Mitsuba."""

from nli_jax.rendering.tracer.hits import Quality
from nli_jax.rendering.tracer.renderer import Render, Renderer

__all__ = ["Quality", "Render", "Renderer"]
