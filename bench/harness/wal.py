"""A cluster in use has recycled WAL segments ahead of it. So must a copy, or a run creates them."""

import os
from collections.abc import Iterator
from pathlib import Path


def _newest(data: Path) -> Path:
    return max(path for path in (data / "pg_wal").iterdir() if path.is_file())


def _next_segments(data: Path) -> Iterator[Path]:
    """As many as a vacuum fills with an image of every page, and its changes on top."""
    newest = _newest(data)
    segment_size = newest.stat().st_size
    per_log = 2**32 // segment_size
    last = int(newest.name[8:16], 16) * per_log + int(newest.name[16:], 16)
    for number in range(last + 1, last + 2 + wal_size(data) // segment_size):
        log, place = divmod(number, per_log)
        yield newest.with_name(f"{newest.name[:8]}{log:08X}{place:08X}")


def _write_segment(path: Path, model: os.stat_result) -> None:
    path.write_bytes(bytes(model.st_size))
    os.chown(path, model.st_uid, model.st_gid)


def wal_size(data: Path) -> int:
    return sum(path.stat().st_size for path in (data / "base").glob("*/*")) * 5 // 4


def provide_wal(data: Path) -> None:
    model = _newest(data).stat()
    for segment in _next_segments(data):
        _write_segment(segment, model)


def lend_wal(data: Path, spares: Path) -> None:
    """Links to segments that outlast the run, so that they are written only once."""
    model = _newest(data).stat()
    spares.mkdir(exist_ok=True)
    for number, segment in enumerate(_next_segments(data)):
        spare = spares / str(number)
        if not spare.exists() or spare.stat().st_size != model.st_size:
            _write_segment(spare, model)
        os.link(spare, segment)
