"""Decoding in a child process, for the second attempt at work whose worker died. A crash then costs one file."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from sentibank.images.decode import BadImage

Result = TypeVar("Result")


class Quarantine:
    """Runs one call at a time. The child ends when its input closes, so it never outlives this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """A file is blamed only if it kills two children running: one may have died with its node."""
        with self._lock:
            for _ in range(2):
                with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
                    result = self._ask(function, arguments)
                    if isinstance(result, BadImage):
                        raise result
                    return result
                self.close()
            raise BadImage("unreadable", "the file crashes the decoder")

    def _ask(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if self._child is None:
            start = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as here; here.serve()"
            self._child = subprocess.Popen([sys.executable, "-c", start], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        requests, replies = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)
        pickle.dump((function, arguments), requests)
        requests.flush()
        return pickle.load(replies)

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.communicate()
            self._child = None


def serve() -> None:
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = function(*arguments)
            except BadImage as error:
                result = error
            pickle.dump(result, replies)
            replies.flush()
