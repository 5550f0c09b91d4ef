import pytest

from nli_jax.training.loop import train
from tests.training.runs import SMALL, read_config


@pytest.fixture(scope="session")
def config(tiny_set):
    config = read_config("quickstart.py")
    config.update_from_flattened_dict(SMALL | {"data.dir": str(tiny_set.data_dir_root)})
    return config


@pytest.fixture(scope="session")
def workdir(config, tmp_path_factory):
    """The quickstart, shrunk, on eight devices."""
    workdir = tmp_path_factory.mktemp("run")
    train(config, workdir)
    return workdir
