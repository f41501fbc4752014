"""One end of a pipe between a pool and a worker, with less delay than `Connection`'s own calls."""

import os
import pickle
import select
import time
from typing import Any


class Channel:
    def __init__(self, connection: Any):
        self.connection = connection
        # Connection.poll builds a new selector on every call. Windows has nothing quicker.
        self._poller = select.poll() if hasattr(select, "poll") else None
        if self._poller is not None:
            self._poller.register(connection, select.POLLIN)

    def send(self, *message: Any) -> None:
        self.connection.send_bytes(pickle.dumps(message))

    def receive(self) -> Any:
        """Raises `EOFError` once the other end is closed."""
        return pickle.loads(self.connection.recv_bytes())

    def wait(self, seconds: float) -> bool:
        """Whether there is something to receive within that time."""
        if self._poller is None:
            return self.connection.poll(seconds)
        return bool(self._poller.poll(1000 * seconds))

    def stay_awake(self, seconds: float) -> None:
        """Wait without sleeping: waking an idle core takes longer than many a step."""
        until = time.perf_counter() + seconds
        while hasattr(os, "sched_yield") and time.perf_counter() < until and not self.wait(0):
            os.sched_yield()

    def close(self) -> None:
        self.connection.close()
