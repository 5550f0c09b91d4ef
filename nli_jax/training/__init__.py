"""Config defaults, the state, the step, the loop and checkpoints."""
