"""Loading a model, prediction at any size, and export."""
