"""A data set's copy on the machine's disk.

Writing a gigabyte takes longer than the vacuum that is measured, and so does freeing it. So the
copy stays in the cache, and before each run the pages that differ from the original are put back.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from bench.harness.progress import BenchError
from bench.harness.server import output_of
from bench.harness.wal import lend_wal

PAGE_SIZE = 8192
_CHUNK = 64 * PAGE_SIZE
# Each is a thread's task; several at once keep the disk busy.
_STRETCH = 64 * _CHUNK


def _files(directory: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(directory) for name in names]


def _restore_stretch(original: Path, copy: Path, start: int) -> None:
    with original.open("rb", 0) as source, copy.open("r+b", 0) as target:
        for offset in range(start, start + _STRETCH, _CHUNK):
            wanted = os.pread(source.fileno(), _CHUNK, offset)
            found = os.pread(target.fileno(), _CHUNK, offset)
            if wanted == found:
                continue
            for place in range(0, len(wanted), PAGE_SIZE):
                page = wanted[place:place + PAGE_SIZE]
                if not found.startswith(page, place):
                    os.pwrite(target.fileno(), page, offset + place)


def _restore_file(original: Path, copy: Path, threads: ThreadPoolExecutor) -> None:
    model = original.stat()
    if not copy.exists():
        shutil.copy(original, copy)
        os.chown(copy, model.st_uid, model.st_gid)
    elif copy.stat().st_mtime_ns == model.st_mtime_ns:
        return
    else:
        os.truncate(copy, model.st_size)
        starts = range(0, model.st_size, _STRETCH)
        list(threads.map(lambda start: _restore_stretch(original, copy, start), starts))
    os.utime(copy, ns=(model.st_atime_ns, model.st_mtime_ns))


def _restore(original: Path, copy: Path) -> None:
    names = {path.relative_to(original) for path in _files(original)}
    for path in _files(copy):
        if path.relative_to(copy) not in names:
            path.unlink()
    with ThreadPoolExecutor(4) as threads:
        for name in names:
            _restore_file(original / name, copy / name, threads)


def _require_disk(directory: Path) -> None:
    if output_of("stat", "-f", "-c", "%T", directory) in ("tmpfs", "ramfs"):
        raise BenchError(f"{directory} is in memory; set PARVAC_CACHE to a directory on a disk")


def _sync(data: Path) -> None:
    """The whole file system, so that no run's flushes wait for earlier writes."""
    output_of("sync", "--file-system", data)


def evict(path: Path, length: int = 0) -> None:
    """Drops the file, or its start, from the page cache. Dirty pages are only sent to the disk."""
    with path.open("rb", 0) as file:
        os.posix_fadvise(file.fileno(), 0, length, os.POSIX_FADV_DONTNEED)


def evict_all(data: Path) -> None:
    _sync(data)
    for path in _files(data):
        evict(path)


def cache_tables(data: Path) -> None:
    _sync(data)
    buffer = bytearray(_CHUNK)
    for path in _files(data / "base"):
        with path.open("rb", 0) as file:
            while file.readinto(buffer):
                pass


@contextmanager
def disk_copy(original: Path, cache: Path) -> Iterator[Path]:
    """A data directory with the original's bytes. A cache lends one at a time."""
    home = cache / "copies"
    home.mkdir(exist_ok=True)
    _require_disk(home)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        copy = home / original.name
        if not copy.exists():
            shutil.rmtree(home / "partial", ignore_errors=True)
            output_of("cp", "-a", "--reflink=never", original, home / "partial")
            (home / "partial").rename(copy)
        _restore(original, copy)
        lend_wal(copy, home / "wal")
        yield copy
