"""Reach Ray: start a private one, or join a cluster that the user names.

Left to itself, Ray listens on the machine's network address and asks the cloud metadata addresses who its host is,
even with its dashboard and usage reports off. It has no public switch for either, so this module, and no other, reaches
into its private names. If one of them goes, Ray is not started.
"""

import ipaddress
import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import psutil

from agentzoo.errors import AgentZooError, SettingsError, require_extra

LOCAL = "local"
ANSWER_SECONDS = 5
OBJECT_STORE_BYTES = 500_000_000  # only weights and a few steps are ever in flight


def require_ray(address: str) -> None:
    """Refuse a missing extra or a malformed address, without importing Ray or touching the network."""
    require_extra("Running on Ray", "ray", "ray")
    if address != LOCAL:
        _host_and_port(address)


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address and "@" not in address:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise SettingsError(f"{address!r} is not a Ray address. Give the head node's HOST:PORT, or {LOCAL}.")


@contextmanager
def connected(address: str = LOCAL, cpus: int | None = None) -> Iterator[ModuleType]:
    """Yield the `ray` module, connected until the block ends.

    "local" starts a private Ray with `cpus` CPUs, which listens on loopback alone and needs a token that only this
    process and its children hold. HOST:PORT joins a cluster of which this machine is a node, and leaves it running.
    """
    require_ray(address)
    import ray

    if ray.is_initialized():
        raise AgentZooError("This process is connected to Ray already. Call ray.shutdown(), and give its address here.")
    with ExitStack() as stack:
        try:
            stack.enter_context(without_lookups())
            options = stack.enter_context(_private(cpus)) if address == LOCAL else _require_answer(address)
            stack.callback(_keeping_handler, ray.shutdown, wait_for_processes=True)
            # As a client's job, it does not put the working directory, which may be a stranger's, on workers' paths.
            job = ray.job_config.JobConfig(_client_job=True)
            _keeping_handler(
                ray.init, address, job_config=job, logging_level=logging.ERROR, log_to_driver=False, **options
            )
        except AgentZooError:
            raise
        except Exception as error:
            raise AgentZooError(_failure(address, error, ray.__version__)) from error
        if address == LOCAL:
            _require_loopback(ray)
        yield ray


def _failure(address: str, error: Exception, version: str) -> str:
    cause = str(error.__cause__ or error).strip().partition("\n")[0]
    if address == LOCAL:
        return f"Ray {version} could not be started privately ({cause}). Install the version in constraints.txt."
    return (
        f"Cannot join the Ray cluster at {address} ({cause}). Run this on one of its nodes, with its token "
        "and its versions of Python and Ray."
    )


@contextmanager
def without_lookups() -> Iterator[None]:
    """Within this, starting or joining Ray asks nothing of any outside address."""
    from unittest.mock import patch

    from ray._private import ray_constants
    from ray._private.node import Node
    from ray._private.resource_and_label_spec import ResourceAndLabelSpec

    with (
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"),
        patch.object(Node, "start_api_server"),  # the dashboard, usage reports and cloud detection
        patch.object(Node, "start_monitor"),  # the autoscaler
        patch.object(ResourceAndLabelSpec, "_get_current_node_accelerator", return_value=(None, 0)),  # TPU metadata
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # or 127.0.0.1 becomes the route to 8.8.8.8
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),  # it uploads the working directory
    ):
        yield


@contextmanager
def _private(cpus: int | None) -> Iterator[dict[str, Any]]:
    """The options and environment of a Ray that takes work from this process alone."""
    from unittest.mock import patch

    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    def reread_environment() -> None:
        Config.initialize("")
        AuthenticationTokenLoader.instance().reset_cache()

    variables = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # ENABLE_RAY_CLUSTER in its child processes, on Linux too
        "RAY_AUTH_MODE": "token",  # other users of this machine can reach loopback
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USE_TLS": "0",
    }
    with ExitStack() as stack:
        # The paths of its sockets must be short, which the system's temporary folder may not be.
        folder = tempfile.TemporaryDirectory(
            prefix="ray-", dir=os.environ.get("RAY_TMPDIR", "/tmp"), ignore_cleanup_errors=True
        )
        path = stack.enter_context(folder)
        stack.callback(reread_environment)
        stack.enter_context(patch.dict(os.environ, variables))
        reread_environment()
        yield {
            "_node_ip_address": "127.0.0.1",
            "_temp_dir": path,
            "include_dashboard": False,
            "num_cpus": cpus,
            "object_store_memory": OBJECT_STORE_BYTES,
        }


def _require_answer(address: str) -> dict[str, Any]:
    """Ray itself would retry a wrong address for minutes."""
    try:
        socket.create_connection(_host_and_port(address), ANSWER_SECONDS).close()
    except OSError as error:
        raise AgentZooError(f"No Ray cluster answers at {address} ({error}). Check the address.") from error
    return {}


def _require_loopback(ray: ModuleType) -> None:
    """A Ray that binds otherwise than the one tested is stopped before it is given work."""
    services = ray._private.worker._global_node.all_processes.values()
    started = [psutil.Process(info.process.pid) for infos in services for info in infos]
    for process in started + [child for parent in started for child in parent.children()]:
        with suppress(psutil.NoSuchProcess):
            for listening in (each for each in process.net_connections() if each.status == psutil.CONN_LISTEN):
                if not ipaddress.ip_address(listening.laddr.ip.removeprefix("::ffff:")).is_loopback:
                    raise AgentZooError(
                        f"Ray {ray.__version__} listened on {listening.laddr.ip}, where other machines could reach "
                        "it, so it was stopped. Install the version in constraints.txt."
                    )


def _keeping_handler(function: Any, *arguments: Any, **options: Any) -> None:
    """Ray replaces the handler of SIGTERM as it starts and stops, and leaves its own files and processes to close."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        with warnings.catch_warnings(action="ignore"):
            function(*arguments, **options)
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
