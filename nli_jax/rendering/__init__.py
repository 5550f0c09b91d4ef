"""Meshes, procedural shapes and paints, lights, and the tracer that turns them into layers."""
