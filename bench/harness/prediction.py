"""What more cores would make of a vacuum's measured times."""

from dataclasses import dataclass

from bench.harness.cluster import Cluster
from bench.harness.progress import BenchError
from bench.harness.session import Vacuumed


@dataclass(frozen=True)
class IndexTimes:
    indexes: list[float]
    rest: float

    @staticmethod
    def of(cluster: Cluster, vacuum: Vacuumed) -> "IndexTimes":
        """The vacuum must be the only one that the cluster has run, and have had one pass."""
        indexes = cluster.sql.column("SELECT elapsed_ms / 1000 FROM parvac.index_history")
        if not indexes:
            raise BenchError("parvac.index_history is empty")
        processes = cluster.sql.column(
            "SELECT sum(elapsed_ms) / 1000 FROM parvac.index_history GROUP BY worker_pid"
        )
        return IndexTimes(indexes, vacuum.seconds - max(processes))

    def predict(self, workers: int) -> float:
        """Seconds, if each process has a core and takes the longest index left."""
        processes = [0.0] * (workers + 1)
        for seconds in sorted(self.indexes, reverse=True):
            processes[processes.index(min(processes))] += seconds
        return self.rest + max(processes)
