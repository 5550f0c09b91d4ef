"""Loading a model, prediction at any size, video, editing and export."""
