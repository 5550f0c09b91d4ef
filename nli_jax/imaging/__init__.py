"""Layers, colour, image files and contact sheets. Nothing here imports JAX."""
