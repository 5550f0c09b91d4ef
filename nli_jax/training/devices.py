"""Data parallelism, on one host or many: each device has the whole state and a share of a batch."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from nli_jax.compiling import jit_in_stages

AXIS = "batch"


class Devices:
    def __init__(self, devices: Sequence[Any] | None = None) -> None:
        # Host by host, so that each host's share of a batch is one run of it.
        ordered = sorted(devices or jax.devices(), key=lambda device: device.process_index)
        self.mesh = Mesh(np.array(ordered), (AXIS,))
        self.count = self.mesh.size

    def replicate(self, tree: Any) -> Any:
        """Every host gives the same tree."""
        return self._put(tree, P())

    def share(self, batch: Any) -> Any:
        """Each host gives its own part of the batch. The copying goes on in the background."""
        return self._put(batch, P(AXIS))

    def spread(self, function: Callable[..., Any], donate: bool = False) -> Callable[..., Any]:
        """Compiles a function from two replicated trees and a shared batch to a replicated tree."""
        # Unchecked, collectives mean what they do under pmap: gradients are not summed implicitly.
        mapped = jax.shard_map(
            function, mesh=self.mesh, in_specs=(P(), P(), P(AXIS)), out_specs=P(), check_vma=False
        )
        return jit_in_stages(mapped, donate_argnums=0 if donate else ())

    def _put(self, tree: Any, spec: P) -> Any:
        # From the host, so that donating the result cannot free the weights of a cached model.
        sharding = NamedSharding(self.mesh, spec)
        return jax.tree.map(
            lambda x: jax.make_array_from_process_local_data(sharding, np.asarray(x)), tree
        )


def is_leader() -> bool:
    """Whether this is the host that writes files and prints."""
    return jax.process_index() == 0


def wait_for_hosts(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)
