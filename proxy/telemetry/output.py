"""Writing to a stream that may have no reader, without ever blocking the event loop."""

import asyncio
import logging
import os
import queue
import select
import threading

MAX_WAITING = 16 << 20


class Output:
    """A thread writes. Lines that do not fit its bounded queue are dropped, and counted."""

    def __init__(self, descriptor: int) -> None:
        self.lost = 0
        self._descriptor = descriptor
        self._waiting = 0  # bytes
        self._done = 0  # bytes that have left the queue
        self._lock = threading.Lock()
        self._queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="output", daemon=True)
        self._thread.start()

    def write(self, lines: bytes) -> None:
        with self._lock:
            if self._waiting > MAX_WAITING:
                self.lost += lines.count(b"\n")
                return
            self._waiting += len(lines)
        self._queue.put(lines)

    async def written(self) -> None:
        """Wait until all that is waiting now has left the process, so that no kill can lose it."""
        with self._lock:
            goal = self._done + self._waiting
        pause = 0.001
        while self._done < goal:
            await asyncio.sleep(pause)
            pause = min(1.0, 2 * pause)

    def close(self, patience: float = 2.0) -> bool:
        """Whether all that was waiting got out in time."""
        self._queue.put(b"")
        self._thread.join(patience)
        return not self._thread.is_alive()

    def _drain(self) -> None:
        is_open = True
        while is_open:
            # Take all that is waiting, since a busy event loop seldom lets this thread run.
            batches = [self._queue.get() for _ in range(max(1, self._queue.qsize()))]
            lines, is_open = b"".join(batches), all(batches)
            rest = memoryview(lines)
            while rest:
                try:
                    rest = rest[os.write(self._descriptor, rest) :]
                except BlockingIOError:  # whoever shares the descriptor made it non-blocking
                    select.select([], [self._descriptor], [])
                except OSError:
                    break
            with self._lock:
                self._waiting -= len(lines)
                self._done += len(lines)
                self.lost += bytes(rest).count(b"\n")


class Diagnostics(logging.Handler):
    """The log, on standard error."""

    def __init__(self) -> None:
        super().__init__()
        self._output = Output(2)
        self.setFormatter(logging.Formatter("firescreen: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        self._output.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))

    def close(self) -> None:
        self._output.close()
        super().close()
