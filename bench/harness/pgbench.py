"""A pgbench that runs beside something else, until that is over."""

import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import quantiles

from bench.harness.cluster import Cluster
from bench.harness.progress import BenchError
from bench.harness.server import Server

ACCOUNTS_A_BRANCH = 100_000


def pgbench_tables(branches: int) -> list[str]:
    return [
        f"""CREATE TABLE pgbench_branches AS
            SELECT generate_series(1, {branches}) AS bid, 0 AS bbalance""",
        f"""CREATE TABLE pgbench_tellers AS
            SELECT generate_series(1, {10 * branches}) AS tid, 0 AS tbalance""",
        f"""CREATE TABLE pgbench_accounts AS SELECT aid, 0 AS abalance, ''::char(84) AS filler
            FROM generate_series(1, {branches * ACCOUNTS_A_BRANCH}) aid""",
        "CREATE TABLE pgbench_history (tid int, bid int, aid int, delta int, mtime timestamp)",
        "ALTER TABLE pgbench_branches ADD PRIMARY KEY (bid)",
        "ALTER TABLE pgbench_tellers ADD PRIMARY KEY (tid)",
        "ALTER TABLE pgbench_accounts ADD PRIMARY KEY (aid)",
        "VACUUM (FREEZE, ANALYZE) pgbench_accounts, pgbench_branches, pgbench_tellers",
    ]


class Transactions(list[tuple[float, float]]):
    """When each ended, as time.time() has it, and its milliseconds."""

    def between(self, start: float, end: float) -> list[float]:
        return [milliseconds for at, milliseconds in self if start <= at < end]


def percentile_99(milliseconds: Sequence[float]) -> float:
    if len(milliseconds) < 100:
        raise BenchError("too few transactions for a 99th percentile; raise the scale")
    return quantiles(milliseconds, n=100)[98]


@contextmanager
def pgbench(
    server: Server, cluster: Cluster, *options: str, script: str = ""
) -> Iterator[Transactions]:
    """The list is filled at the end."""
    transactions = Transactions()
    with server.scratch() as folder:
        arguments = ["-n", "-Mprepared", "-T86400", "-l", f"--log-prefix={folder}/log", *options]
        if script:
            # pgbench 15 fails on a variable at the very end of the file.
            (folder / "script").write_text(f"{script}\n")
            arguments.append(f"-f{folder}/script")
        command = server.command("pgbench", *arguments, *cluster.client_arguments)
        with subprocess.Popen(
            command, cwd="/", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                yield transactions
            finally:
                # To pgbench, its time is up; any other signal would lose the end of its log.
                process.send_signal(signal.SIGALRM)
            _, errors = process.communicate()
        if process.returncode:
            raise BenchError(f"pgbench failed: {errors.strip()}")
        for log in folder.glob("log*"):
            for line in log.read_text().splitlines():
                _, _, latency, _, second, microsecond, *_ = line.split()
                transactions.append((int(second) + int(microsecond) / 1e6, int(latency) / 1000))
