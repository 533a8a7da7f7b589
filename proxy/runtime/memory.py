"""How the process treats the C allocator and Python's collector."""

import asyncio
import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from proxy.wire.shares import Shares

LOOK_EVERY, TRIM_EVERY = 0.1, 2.0
AT_REST = 8 << 20  # While calls hold more than this, the next ones will reuse what they free.
# Each TLS link has a buffer of 256 KB, which takes memory only once it is used. So as thousands of
# them are read and closed in turn, what each frees is of no use to the next.
CLOSED_LINKS = 128

_libc = ctypes.CDLL(None)  # Only glibc has the two functions that are used here.
_FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class _Heap(ctypes.Structure):
    """`struct mallinfo2`."""

    _fields_ = tuple((name, ctypes.c_size_t) for name in _FIELDS.split())


def heap_in_use() -> int | None:
    """The bytes that are allocated and not freed, apart from Python's small objects."""
    if not hasattr(_libc, "mallinfo2"):
        return None
    _libc.mallinfo2.restype = _Heap
    heap = _libc.mallinfo2()
    return int(heap.uordblks + heap.hblkhd)


def settle_in() -> None:
    """Call once start-up is over."""
    gc.freeze()
    # Freeing one large block teaches glibc to keep blocks up to that size, where it would
    # otherwise map and unmap every large reply.
    bytes(8 << 20)


async def keep_giving_back(shares: Shares) -> None:
    """Unasked, glibc returns only the top of its heap. One block in use pins all below it."""
    trimmed_at, most_links = monotonic(), 0
    while hasattr(_libc, "malloc_trim"):
        await asyncio.sleep(LOOK_EVERY)
        links = len(shares.intake.links)
        most_links = max(most_links, links)
        is_due = shares.total < AT_REST and monotonic() > trimmed_at + TRIM_EVERY
        if is_due or links < most_links - CLOSED_LINKS:
            _libc.malloc_trim(0)
            trimmed_at, most_links = monotonic(), links


@contextmanager
def no_collections() -> Iterator[None]:
    """A load makes many objects and no cycles. Each scan of them would stop every call."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
