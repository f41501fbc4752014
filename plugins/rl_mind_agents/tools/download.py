"""One HTTP request, with a deadline, a size limit, and a check of every address on the way."""

import contextlib
import http.client
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import SplitResult, quote, urljoin

from rl_mind_agents.tools.addresses import RefusedURL, is_allowed_address, split_url

MAX_REDIRECTS = 5
REDIRECTS = (301, 302, 303, 307, 308)
URL_CHARACTERS = "/%?=&:;,+@!$'()*~[]"


@dataclass(frozen=True)
class Page:
    url: str
    media_type: str
    charset: str | None
    body: bytes
    is_cut: bool


def download(
    url: str,
    *,
    allow: Sequence[str] = (),
    seconds: float = 15.0,
    max_bytes: int = 2 * 2**20,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    max_redirects: int = MAX_REDIRECTS,
) -> Page:
    """GET `url`, or POST `body` to it. Proxies are not used, since they would hide the address."""
    deadline = time.monotonic() + seconds
    headers = {"User-Agent": "rl-mind", **(headers or {})}
    for _ in range(max_redirects + 1):
        parts = split_url(url)
        try:
            response, data = _exchange(parts, allow, deadline, max_bytes, body, headers)
        except (OSError, http.client.HTTPException):
            if time.monotonic() < deadline:
                raise
        if time.monotonic() >= deadline:
            raise TimeoutError(f"{parts.hostname} took over {seconds:g} seconds")
        if response.status in REDIRECTS and (location := response.getheader("Location")):
            url = urljoin(url, location)
            continue
        if response.status >= 300:
            raise OSError(f"{parts.hostname} answered {response.status} {response.reason}")
        is_cut = len(data) > max_bytes
        if response.getheader("Content-Encoding") == "gzip":  # some servers do it unasked
            data = zlib.decompressobj(wbits=31).decompress(data, max_bytes + 1)
        kind, charset = response.headers.get_content_type(), response.headers.get_content_charset()
        return Page(url, kind, charset, data[:max_bytes], is_cut or len(data) > max_bytes)
    raise OSError(f"there were more than {max_redirects} redirects")


def _exchange(
    parts: SplitResult,
    allow: Sequence[str],
    deadline: float,
    max_bytes: int,
    body: bytes | None,
    headers: Mapping[str, str],
) -> tuple[http.client.HTTPResponse, bytes]:
    host, is_secure = parts.hostname or "", parts.scheme == "https"
    connection = http.client.HTTPConnection(host, parts.port or (443 if is_secure else 80))
    connection.default_port = 443 if is_secure else 80
    with contextlib.ExitStack() as stack:
        stack.callback(connection.close)
        connection.sock = _connect(host, connection.port, allow, deadline)
        # A socket's own timeout is per read, so a server that drips bytes would never reach it.
        handle = stack.enter_context(connection.sock.dup())
        alarm = threading.Timer(deadline - time.monotonic() + 0.05, _hang_up, [handle])
        alarm.daemon = True
        alarm.start()
        stack.callback(alarm.cancel)
        if is_secure:
            context = ssl.create_default_context()
            connection.sock = context.wrap_socket(connection.sock, server_hostname=host)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        method = "GET" if body is None else "POST"
        connection.request(method, quote(target, URL_CHARACTERS), body, dict(headers))
        response = stack.enter_context(connection.getresponse())
        return response, response.read(0 if response.status >= 300 else max_bytes + 1)


def _connect(host: str, port: int, allow: Sequence[str], deadline: float) -> socket.socket:
    """Connect to the very addresses that were checked: a second look-up might give others."""
    addresses = [str(a[4][0]) for a in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    allowed = [address for address in addresses if is_allowed_address(address, allow)]
    if not allowed:
        raise RefusedURL(f"{host} is not a public address, and is not among those allowed")
    for address in allowed[:-1]:
        with contextlib.suppress(OSError):
            return _open(address, port, deadline)
    return _open(allowed[-1], port, deadline)


def _open(address: str, port: int, deadline: float) -> socket.socket:
    return socket.create_connection((address, port), max(deadline - time.monotonic(), 0) + 0.05)


def _hang_up(handle: socket.socket) -> None:
    with contextlib.suppress(OSError):
        handle.shutdown(socket.SHUT_RDWR)
