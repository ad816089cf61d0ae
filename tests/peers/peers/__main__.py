"""Starts one peer, drives it, and prints its figures as one JSON line. Called by `run`."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from . import postgres
from .supervisor import LOOPBACK, RunError, Supervisor, accepts, free_ports
from .workload import AFTER_ACK, BEFORE_ACK, Timings

PACKAGE = Path(__file__).resolve().parent
MIB = 1024 * 1024

Outcome = tuple[str, Timings]
"""The versions measured, and their timings."""


def _drive(
    supervisor: Supervisor, driver: str, *args: str, hosts_worker: bool, env: dict[str, str] | None = None
) -> Timings:
    command = [sys.executable, "-B", "-m", f"{PACKAGE.name}.{driver}", *args]
    env = {"PYTHONPATH": str(PACKAGE.parent), **(env or {})}
    output = supervisor.finish(supervisor.start(driver, command, env=env, in_memory_total=hosts_worker))
    return Timings(**json.loads(output.splitlines()[-1]))


def floor(supervisor: Supervisor, _cache: Path, *, commits: int) -> Outcome:
    pg = postgres.start(supervisor)
    return f"postgres {pg.version}", postgres.floor(supervisor, pg, commits)


def dbos(supervisor: Supervisor, _cache: Path) -> Outcome:
    pg = postgres.start(supervisor)
    timings = _drive(supervisor, "dbos_driver", hosts_worker=True, env=pg.env)
    return f"dbos {version('dbos')}, postgres {pg.version}", timings


def temporal(supervisor: Supervisor, cache: Path, *, steps: str) -> Outcome:
    cli = cache / "temporal" / "bin" / "temporal"
    banner = supervisor.finish(supervisor.start("version", [cli, "--version"]))
    server_version = banner.partition("Server ")[2].partition(",")[0]
    (port,) = free_ports(1)
    settings = (
        "frontend.enableServerVersionCheck=false",
        "system.enableEagerWorkflowStart=true",
        "system.enableActivityEagerExecution=true",
        "matching.numTaskqueueReadPartitions=1",
        "matching.numTaskqueueWritePartitions=1",
        # The default, 20 polls a second on the dev server's one shard, costs 50 ms a step.
        "history.transferProcessorMaxPollRPS=10000",
    )
    command = [str(cli), "server", "start-dev", "--headless", f"--ip={LOOPBACK}", f"--port={port}"]
    command += [f"--db-filename={supervisor.folder / 'temporal.db'}"]
    command += ["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"]
    command += [f"--dynamic-config-value={setting}" for setting in settings]
    supervisor.start("temporal", command, env={"TEMPORAL_VERSION_CHECK_DISABLED": "1"})
    supervisor.wait_until("temporal", lambda: accepts(port))
    timings = _drive(supervisor, "temporal_driver", f"{LOOPBACK}:{port}", steps, hosts_worker=True)
    return f"server {server_version}, python sdk {version('temporalio')}", timings


def restate(supervisor: Supervisor, cache: Path) -> Outcome:
    modules = cache / "restate" / "node_modules"
    # The native binary, not its Node launcher, which would add to the memory total.
    server = next(modules.glob("@restatedev/restate-server-*/bin/restate-server"), None)
    if server is None:
        raise RunError("npm installed no Restate server binary for this platform")
    ports = fabric, admin, ingress, service = free_ports(4)
    env = {
        "RESTATE_DISABLE_TELEMETRY": "true",
        "RESTATE_DISABLE_PROMETHEUS": "true",
        "RESTATE_ADMIN__DISABLE_WEB_UI": "true",
        "RESTATE_LOG_FILTER": "warn",
        "RESTATE_DEFAULT_NUM_PARTITIONS": str(len(os.sched_getaffinity(0))),
    }
    for section, port in (("", fabric), ("ADMIN__", admin), ("INGRESS__", ingress)):
        env[f"RESTATE_{section}LISTEN_MODE"] = "tcp"
        env[f"RESTATE_{section}BIND_ADDRESS"] = f"{LOOPBACK}:{port}"
        # Left unset, the server looks for an outward-facing address to advertise.
        env[f"RESTATE_{section}ADVERTISED_ADDRESS"] = f"http://{LOOPBACK}:{port}"
    command = [str(server), "--no-logo", f"--base-dir={supervisor.folder / 'restate'}"]
    supervisor.start("restate", [*command, f"--advertised-host={LOOPBACK}"], env=env)

    shape = json.dumps({"port": service, "before": BEFORE_ACK, "after": AFTER_ACK})
    env = {"NODE_PATH": str(modules), "NODE_ENV": "production", "RESTATE_LOGGING": "WARN"}
    supervisor.start("service", ["node", PACKAGE / "restate_service.cjs", shape], env=env)
    supervisor.wait_until("restate", lambda: all(map(accepts, ports)))
    urls = (f"http://{LOOPBACK}:{port}" for port in (admin, ingress, service))
    timings = _drive(supervisor, "restate_driver", *urls, hosts_worker=False)

    def installed(name: str) -> str:
        manifest = modules / "@restatedev" / f"restate-{name}" / "package.json"
        return str(json.loads(manifest.read_text())["version"])

    return f"server {installed('server')}, typescript sdk {installed('sdk')}", timings


PEERS: dict[str, Callable[[Supervisor, Path], Outcome]] = {
    "dbos": dbos,
    "temporal": partial(temporal, steps="regular"),
    "temporal-local": partial(temporal, steps="local"),
    "restate": restate,
    "pg1": partial(floor, commits=1),
    "pg8": partial(floor, commits=8),
}


def main(peer: str, cache: str) -> None:
    load = os.getloadavg()[0]
    try:
        with Supervisor() as supervisor:
            versions, timings = PEERS[peer](supervisor, Path(cache))
    except (RunError, OSError) as error:
        sys.exit(f"{peer}: {error}")
    print(
        f"{peer}: {timings.latency_samples} latency samples, load average {load:.1f} before the run",
        file=sys.stderr,
    )
    figures = {
        "peer": peer,
        "version": versions,
        "workflows_per_s": round(timings.workflows_per_s, 1),
        "p50_ms": round(timings.p50_ms, 2),
        "p99_ms": round(timings.p99_ms, 2),
        "rss_mb": round(supervisor.peak_rss / MIB),
        "pss_mb": round(supervisor.peak_pss / MIB),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
