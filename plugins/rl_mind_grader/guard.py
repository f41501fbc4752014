"""Running a student's code in this process without letting it hang or write to stderr."""

import contextlib
import ctypes
import io
import logging
import queue
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from rl_mind_grader.cases import Call
from rl_mind_grader.running import Observation, Stop, observe

SECONDS_PER_CALL = 4.0
MAX_OUTPUT_CHARACTERS = 1_000


def observe_guarded(
    function: Callable[..., Any], calls: list[Call]
) -> tuple[list[Observation], str]:
    """An observation for each call, and the start of what was printed or warned.

    Once a call runs out of time, it and all later ones count as timed out.
    """
    results: queue.Queue[Observation] = queue.Queue()

    def work() -> None:
        with contextlib.suppress(Stop):
            for call in calls:
                results.put(observe(function, call))

    worker = threading.Thread(target=work, daemon=True)
    observations: list[Observation] = []
    with _captured_output() as output:
        worker.start()
        try:
            while len(observations) < len(calls):
                observations.append(results.get(timeout=SECONDS_PER_CALL))
        except queue.Empty:
            error = f"did not finish within {SECONDS_PER_CALL:g} seconds. Is there an endless loop?"
            observations += [Observation(error=error)] * (len(calls) - len(observations))
            _stop(worker)
        except KeyboardInterrupt:
            _stop(worker)
            raise
    return observations, output.text


def _stop(worker: threading.Thread) -> None:
    for _ in range(100):  # more than once, since a bare `except:` swallows most attempts
        if worker.is_alive():
            thread_id = ctypes.c_ulong(worker.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, ctypes.py_object(Stop))
            worker.join(0.01)


class _Capture(io.TextIOBase):
    """Keeps the first characters. Afterwards it passes text on, for whoever still holds it."""

    def __init__(self) -> None:
        self.text = ""
        self.is_over = False

    def write(self, text: str) -> int:
        if self.is_over:
            return sys.stderr.write(text)
        self.text += text[: MAX_OUTPUT_CHARACTERS - len(self.text)]
        return len(text)


@contextlib.contextmanager
def _captured_output() -> Iterator[_Capture]:
    # nbgrader gives zero to a cell that writes anything to stderr, even a warning.
    capture = _Capture()
    with contextlib.ExitStack() as stack:
        for handler in logging.getLogger().handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is sys.stderr:
                stack.callback(handler.setStream, handler.setStream(capture))
        stack.enter_context(contextlib.redirect_stdout(capture))
        stack.enter_context(contextlib.redirect_stderr(capture))
        stack.enter_context(warnings.catch_warnings(action="default"))
        warnings.showwarning = lambda message, kind, *_, **__: print(f"{kind.__name__}: {message}")
        stack.callback(setattr, capture, "is_over", True)
        yield capture
