"""Adds latency to a server's disk, with bench/preload/disk_latency.cpp."""

import hashlib
from pathlib import Path

from bench.harness.server import CHECKOUT, Server, output_of

_SOURCE = CHECKOUT / "bench" / "preload" / "disk_latency.cpp"


def latency_environment(server: Server, cache: Path, milliseconds: float) -> dict[str, str]:
    """The variables to start the server with."""
    if not milliseconds:
        return {}
    library = cache / f"disk-latency-{hashlib.sha256(_SOURCE.read_bytes()).hexdigest()[:10]}.so"
    if not library.exists():
        with server.scratch(cache) as scratch:
            flags = ["-std=c++20", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
            output_of("g++", *flags, "-Wl,--as-needed", "-o", scratch / "built", _SOURCE)
            (scratch / "built").rename(library)
    return {"LD_PRELOAD": str(library), "PARVAC_BENCH_LATENCY_US": f"{1000 * milliseconds:.0f}"}
