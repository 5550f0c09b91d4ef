"""Every setting of a run, with its default. A file in `configs/` changes a few of them."""

from ml_collections import ConfigDict

from nli_jax.data.chances import Chances
from nli_jax.errors import InputError
from nli_jax.files import refuse_address
from nli_jax.networks import LIGHTNESS, SIZES


def default_config() -> ConfigDict:
    return ConfigDict(
        {
            "seed": 0,
            "num_steps": 1000,
            "batch_size": 16,  # Over all devices.
            "accumulate": 1,  # A batch goes through the network in this many parts.
            "precision": "float32",  # Or "bfloat16", with float32 weights, statistics and loss.
            "loss": "relative",  # Or "paper" or "direct"; or "ranking", from judgements.
            "caution": 0.0,  # The relative loss's extra weight on too much specular.
            "l2": 1e-5,  # The ranking loss's weight on a lightness model's squared w.
            "init_from": "",  # A model, as for --model. Its network replaces `model`.
            "tuned_size": 0,  # With init_from: a new model.size. Photographs are cropped to suit.
            "freeze_encoder": False,  # Mirror-Link's, with its batch statistics.
            "model": {
                # Or "mirror_link", "direct_intrinsics", one of LIGHTNESS, or the older "compact".
                "name": "compact2",
                "width": 1.0,
                "variant": "mirror_link",  # Mirror-Link's ablation.
                "size": 256,  # The longer side at which the trained model looks at an object.
            },
            "optimizer": {
                "name": "muon",  # Or "adam", "adadelta", or "sgd" as Direct Intrinsics has it.
                "learning_rate": 2e-3,
                "features_rate": 1.0,  # The share of it for a lightness model's extractor.
                "warmup": 0.02,  # The shares of the run over which the rate rises from 0,
                "decay": 0.7,  # and falls to 0.
                "weight_decay": 0.02,
                "clip": 1.0,  # The largest gradient norm; 0 for any.
            },
            "data": {
                "sets": ("procedural_intrinsics/photo",),
                "weights": (),  # How often each set is drawn; equally if empty.
                "dir": "",  # Where built sets are kept; TFDS's default if empty.
                "manual_dir": "",  # The files to build from.
                "envmaps": "",  # The maps, if they are not in <manual_dir>/envmaps.
                "size": 0,  # These four replace a rendered set's own, unless 0.
                "views": 0,
                "objects": 0,
                "test_views": 0,
                "crop": 128,
                "compose": "photo",  # Or "rendered", for no augmentation.
                "paints": 2048,  # Spare albedos for "photo".
                "resident": 0,  # Examples that an accelerator keeps, to cut its batches from.
                "chances": Chances()._asdict(),  # How often "photo" makes each change.
            },
            "log_every": 50,
            "checkpoint_every": 500,
            "keep_checkpoints": 3,
            "eval_every": 2000,
            "eval_examples": 256,
            "watch_mit": "",  # MIT's folder: score its training objects at each evaluation.
        }
    ).lock()


def paper_recipe() -> ConfigDict:
    """Mirror-Link on ShapeNet, as the paper trains it."""
    config = default_config()
    config.update(loss="paper", batch_size=4, num_steps=450_000)
    config.update(checkpoint_every=2000, eval_every=10_000)
    config.data.update(sets=("shapenet_intrinsics/all",), crop=256, compose="rendered")
    config.model.name = "mirror_link"
    config.optimizer.update(
        name="adadelta", learning_rate=1.0, warmup=0.0, decay=0.0, weight_decay=0.0, clip=0.0
    )
    return config


def direct_intrinsics_recipe() -> ConfigDict:
    """DI*: Direct Intrinsics' own optimiser and batch, with the paper's data and steps."""
    config = paper_recipe()
    config.update(loss="direct", batch_size=32)
    config.model.name = "direct_intrinsics"
    config.optimizer.update(name="sgd", learning_rate=2e-3, decay=1.0, weight_decay=1e-6)
    return config


def lightness_recipe(features: str) -> ConfigDict:
    """A lightness model on IIW. The poster gives no schedule, so this one is ours."""
    rates = {"hsc": 5e-3, "cnn": 1.5e-3, "imagenet": 3e-3}
    if features not in rates:
        raise InputError(f"unknown features {features!r}: use one of {', '.join(rates)}")
    config = default_config()
    config.update(num_steps=50_000, checkpoint_every=2000)
    config.model.update(name=f"lightness_{features}", size=512)
    config.optimizer.update(name="adam", learning_rate=rates[features])
    config.optimizer.features_rate = 0.1 if features == "imagenet" else 1.0
    return config


def on_judgements(config: ConfigDict, source: str = "") -> ConfigDict:
    """The same run with the ranking loss: on IIW, or if `source` is "simulated" on those."""
    if source not in ("", "simulated"):
        raise InputError(f"unknown judgements {source!r}: use simulated, or nothing for IIW")
    config.update(loss="ranking", batch_size=8 if source else 16)
    config.data.update(sets=("iiw_simulated" if source else "iiw",), crop=96 if source else 256)
    return config


def check_config(config: ConfigDict) -> None:
    """Names a setting that cannot work, before anything is rendered or compiled."""
    counts = (
        "num_steps",
        "batch_size",
        "accumulate",
        "log_every",
        "checkpoint_every",
        "keep_checkpoints",
        "eval_every",
    )
    for name in (*counts, "model.width", "model.size", "data.crop"):
        if config[name] <= 0:
            raise InputError(f"{name} must be above 0, not {config[name]}")
    for name in ("tuned_size", "model.size", "data.crop"):
        if config[name] and config[name] not in SIZES:
            raise InputError(
                f"{name} must be a multiple of {SIZES.step} up to {SIZES[-1]}, not {config[name]}"
            )
    choices = {
        "loss": ("relative", "paper", "direct", "ranking"),
        "precision": ("float32", "bfloat16"),
        "optimizer.name": ("muon", "adam", "adadelta", "sgd"),
        "data.compose": ("photo", "rendered"),
    }
    for name, allowed in choices.items():
        if config[name] not in allowed:
            raise InputError(f"{name} must be one of {', '.join(allowed)}, not {config[name]!r}")
    if not config.data.sets or len(config.data.weights) not in (0, len(config.data.sets)):
        raise InputError("data.sets must name a data set, and data.weights be empty or as long")
    if config.model.name in LIGHTNESS and (config.loss != "ranking" or config.watch_mit):
        raise InputError(
            f"{config.model.name} gives lightness, not layers: it needs the ranking loss"
        )
    for name in ("data.dir", "data.manual_dir"):
        refuse_address(config[name])
    for name in ("caution", "data.resident"):
        if config[name] < 0:
            raise InputError(f"{name} must be at least 0, not {config[name]}")
    if config.data.resident and config.loss == "ranking":
        raise InputError("data.resident is for layers: with the ranking loss it must be 0")
    for name, chance in config.data.chances.items():
        if not 0 <= chance <= 1:
            raise InputError(f"data.chances.{name} must be from 0 to 1, not {chance}")
    if config.data.compose == "photo" and config.data.paints <= 0:
        raise InputError("data.paints must be above 0 when data.compose is 'photo'")
