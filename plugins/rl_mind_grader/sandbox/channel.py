"""JSON messages over a socket, with limits on how long they take and how large they are."""

import json
import socket
import time
from typing import Any

MAX_MESSAGE_BYTES = 32 * 2**20


class Channel:
    """`deadline` is on `time.monotonic()`; past it, sending and receiving raise TimeoutError."""

    def __init__(self, connection: socket.socket):
        self.connection = connection
        self.deadline: float | None = None

    def send(self, message: Any) -> None:
        data = json.dumps(message).encode()
        self._set_timeout()
        self.connection.sendall(len(data).to_bytes(4) + data)

    def receive(self) -> Any:
        size = int.from_bytes(self._read(4))
        if size > MAX_MESSAGE_BYTES:
            raise ValueError("the message is too large")
        return json.loads(self._read(size))

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            self._set_timeout()
            if not (chunk := self.connection.recv(min(size - len(data), 2**20))):
                raise EOFError
            data += chunk
        return data

    def _set_timeout(self) -> None:
        if self.deadline is not None:
            if (left := self.deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self.connection.settimeout(left)
