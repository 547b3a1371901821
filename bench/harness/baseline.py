"""An earlier parvac, to measure beside this one."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness.progress import BenchError, step
from bench.harness.server import CHECKOUT, Server, output_of


@dataclass(frozen=True)
class Baseline:
    """A commit's tree, built and not installed."""

    commit: str
    tree: Path

    @staticmethod
    def build(revision: str, server: Server, cache: Path, make_flags: Sequence[str]) -> "Baseline":
        git = ("git", "-C", str(CHECKOUT))
        try:
            commit = output_of(*git, "rev-parse", "--verify", "--short=10", f"{revision}^0")
        except BenchError:
            raise BenchError(f"{revision!r} names no commit of {CHECKOUT}") from None
        tree = cache / f"{server.version}-parvac-{commit}"
        if not tree.exists():
            with step(f"building parvac at {commit}"), server.scratch(cache) as scratch:
                (scratch / "tree").mkdir()
                output_of(*git, "archive", "-o", scratch / "tar", commit)
                output_of("tar", "-xf", scratch / "tar", "-C", scratch / "tree")
                output_of("make", "-C", scratch / "tree", f"-j{os.cpu_count()}", *make_flags)
                (scratch / "tree").rename(tree)
        return Baseline(commit, tree)

    @property
    def settings(self) -> dict[str, str]:
        """The library's workers load it by its bare name, so the search path must lead here."""
        return {"dynamic_library_path": f"{self.tree}:$libdir"}

    def install_script(self) -> str:
        """In place of CREATE EXTENSION, whose functions would load the installed library too."""
        scripts = sorted(self.tree.glob("parvac--*.sql"), key=lambda path: path.stem)
        text = "\n".join(path.read_text() for path in scripts)
        text = re.sub(r"^\\echo.*", "", text, flags=re.M).replace("MODULE_PATHNAME", "parvac")
        return f"CREATE SCHEMA parvac; SET LOCAL search_path = parvac;\n{text}"
