"""TFDS builders, the Grain pipeline and on-device augmentation."""

import os

# TFDS otherwise asks a metadata server whether it is running on Google Cloud.
os.environ.setdefault("NO_GCE_CHECK", "true")
