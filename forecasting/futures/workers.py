"""Where joblib runs a search or a comparison: on this machine's cores, or on a Dask cluster."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import cpu_count, parallel_config

from forecasting.errors import InputError

_MOST_BY_DEFAULT = 8  # each worker loads torch, and a generation has few more stacks than this
_CONNECT_SECONDS = 20


@contextmanager
def workers(jobs: int | None, cluster: str | None) -> Iterator[None]:
    if cluster is None:
        processes = jobs or min(cpu_count(), _MOST_BY_DEFAULT)
        with parallel_config("loky", n_jobs=processes, inner_max_num_threads=1):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask. Install it with: pip install 'chamber-companion[cluster]'"
        ) from None
    try:
        # Client's own timeout does not cover a port that accepts the connection and then says nothing.
        staffed = asyncio.run(asyncio.wait_for(_has_workers(cluster), _CONNECT_SECONDS))
    except (OSError, ValueError):
        raise InputError(
            f"--cluster {cluster}: no Dask scheduler answers there. Give its address as tcp://HOST:PORT."
        ) from None
    if not staffed:
        raise InputError(f"--cluster {cluster}: the scheduler has no workers. Start some with `dask worker`.")
    with Client(cluster), parallel_config("dask", n_jobs=jobs or -1):
        yield


async def _has_workers(address: str) -> bool:
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as scheduler:
        return bool((await scheduler.identity())["workers"])
