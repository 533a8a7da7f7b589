"""The files behind a policy: what a load reads, what is in force, and what is on disk.

A rename or a swapped link puts a whole new file in place. A write in place may be half done, so
the content that was read stands until someone asks for the new. Every kind of file is treated
alike: whatever a load reads through `Files.read` is watched.
"""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import BinaryIO, NamedTuple

from proxy.policy.source.document import MAX_FILE
from proxy.runtime.watch import Sight, Sights, Stamp, stamp_of
from proxy.runtime.writers import Writer

# A script may write a new file in several goes, and close it each time. For this long, what it
# appends is applied too, so that the first part does not stay in force.
GROWTH = 60.0

PASSED_OVER = (
    "%s was written in place and may be unfinished, so it is not applied;"
    " apply it with SIGHUP (kill -HUP %d), or serve with --watch"
)


class Snapshot(NamedTuple):
    content: bytes | None
    error: OSError | None  # why there is no content
    stamp: Stamp | None
    time: float
    handle: ExitStack  # held open, so that no new file can get its inode number


@dataclass
class _File:
    taken: Snapshot  # what a load reads
    on_disk: Snapshot  # as it was when last at rest
    most: int
    grows_until: float = 0.0


class Changes(NamedTuple):
    taken: list[Path]  # These call for a reload.
    passed_over: list[Path]  # These were written in place.


class Files:
    """One thread at a time may call it, though any may read `paths` and `in_force`."""

    def __init__(self) -> None:
        self.in_force: Mapping[Path, Snapshot] = {}
        self._files: dict[Path, _File] = {}
        self._used: set[Path] = set()

    @property
    def paths(self) -> list[Path]:
        return list(self._files)

    def read(self, path: Path, most: int = MAX_FILE) -> bytes:
        """The same object until the file is taken anew, so what is made from it can be kept."""
        self._used.add(path)
        file = self._files.get(path)
        if file is None or (file.taken.error and file.taken.stamp):  # The error may have passed.
            file = self._take(path, snapshot_of(path, most), most)
        if file.taken.error:
            raise file.taken.error.with_traceback(None)
        return file.taken.content or b""

    def take_afresh(self, paths: list[Path]) -> None:
        for path in paths:
            if file := self._files.get(path):
                self._take(path, snapshot_of(path, file.most), file.most)

    def begin_load(self) -> None:
        self._used.clear()

    def loaded(self) -> Mapping[Path, Snapshot]:
        """What the last load read. Assign it to `in_force` along with its policy."""
        for path in self._files.keys() - self._used:
            self._files.pop(path).taken.handle.close()
        return {path: file.taken for path, file in self._files.items()}

    def has_news(self, sights: Sights) -> bool:
        return any(self._is_new(path, sights) for path in self._files)

    def take_changes(self, sights: Sights, in_place_too: bool) -> Changes:
        changes = Changes([], [])
        news = {path: sights[path] for path in self._files if self._is_new(path, sights)}
        if any(
            self._is_replaced(path, each) and not each.is_at_rest for path, each in news.items()
        ):
            return changes  # Files that are replaced together are applied together.
        for path, sight in news.items():
            file = self._files[path]
            if not sight.is_at_rest or sight.writer is Writer.WRITING:
                continue
            if not (found := snapshot_at(path, sight.stamp, file.most)):
                continue
            is_replaced = self._is_replaced(path, sight)
            is_changed = found.content != file.taken.content
            is_growing = is_changed and _has_grown(file, found)
            is_welcome = is_changed and (in_place_too or self._is_safe(path, found))
            if is_replaced or is_growing or is_welcome:
                file = self._take(path, found, file.most)
                if is_growing or (is_replaced and sight.writer is not Writer.RENAMED):
                    file.grows_until = monotonic() + GROWTH
                changes.taken.append(path)
                continue
            found.handle.close()
            file.on_disk = found if is_changed else file.taken._replace(stamp=found.stamp)
            if is_changed:
                changes.passed_over.append(path)
        return changes

    def unapplied(self, sights: Sights) -> list[Path]:
        """The files of the policy in force that now hold something else, or are being changed."""
        return sorted(
            path
            for path, snapshot in self.in_force.items()
            if self._files[path].on_disk.content != snapshot.content or self._is_new(path, sights)
        )

    def _take(self, path: Path, snapshot: Snapshot, most: int) -> _File:
        if earlier := self._files.get(path):
            earlier.taken.handle.close()
        file = self._files[path] = _File(snapshot, snapshot, most)
        return file

    def _is_new(self, path: Path, sights: Sights) -> bool:
        if (sight := sights.get(path)) is None or (sight.stamp and sight.stamp.is_pipe):
            return False
        return sight.stamp != self._files[path].on_disk.stamp

    def _is_replaced(self, path: Path, sight: Sight) -> bool:
        taken = self._files[path].taken.stamp
        return (sight.stamp and sight.stamp.inode) != (taken and taken.inode)

    def _is_safe(self, path: Path, found: Snapshot) -> bool:
        """Whether a change in place only makes the file readable, or puts back what is in force."""
        in_force = self.in_force.get(path)
        is_restored = in_force is not None and in_force.content == found.content
        return is_restored or self._files[path].taken.error is not None


def _has_grown(file: _File, found: Snapshot) -> bool:
    before, after = file.taken.content or b"", found.content or b""
    return monotonic() < file.grows_until and after.startswith(before)


def snapshot_of(path: Path, most: int = MAX_FILE) -> Snapshot:
    """One byte past the limit is enough to refuse a file."""
    handle, time = ExitStack(), monotonic()
    try:
        file = handle.enter_context(path.open("rb"))
        stamp = stamp_of(file.fileno())
        return Snapshot(_read(file, most + 1), None, stamp, time, handle)
    except OSError as error:
        handle.close()
        return Snapshot(None, error.with_traceback(None), stamp_of(path), time, handle)


def _read(file: BinaryIO, most: int) -> bytes:
    """`read(most)` would take a block of that size and shrink it. No gap in the heap is so large,
    so each reload would put its copy further up, and the heap would grow."""
    size = min(most, os.fstat(file.fileno()).st_size + 1)
    content = file.read(size)
    return content if len(content) < size else content + file.read(most - size)  # such as a pipe


def snapshot_at(path: Path, stamp: Stamp | None, most: int = MAX_FILE) -> Snapshot | None:
    """The file as it was seen at rest, or None if it has changed since."""
    snapshot = snapshot_of(path, most)
    if snapshot.stamp == stamp == stamp_of(path):
        return snapshot
    snapshot.handle.close()
    return None
