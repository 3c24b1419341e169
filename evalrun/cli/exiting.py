"""How the command's process ends. Users' code may share it, and must neither choose its exit code nor hold it up."""

import contextlib
import gc
import os
import signal
import sys
import threading
from functools import partial
from types import FrameType
from typing import NoReturn

from evalrun.base.errors import Exit

_GRACE_S = 3.0


class ExitGuard:
    """From now on, os._exit() and C's exit() end this process as "could not measure", whatever they are given."""

    def __init__(self) -> None:
        self._verdict: int | None = None
        self._exit, self._process = os._exit, os.getpid()
        os._exit = self._guarded_exit
        self._native = _NativeExit.guarded()

    def exit(self, code: int) -> NoReturn:
        self._verdict = code
        if self._native:
            self._native.exit_with(code)
        try:
            sys.stderr.flush()
            sys.stdout.flush()
        except OSError:
            self._exit(code)  # Python would turn a closed pipe into exit 120.
        offload = sys.modules.get("evalrun.runtime.offload")
        if offload and offload.left_calls_running():
            self._exit(code)  # Python would wait for the threads of a hung call.
        if any(not thread.daemon for thread in threading.enumerate() if thread is not threading.main_thread()):
            # Users' code has left a thread running. It gets a moment to end by itself.
            last_resort = threading.Timer(_GRACE_S, self._exit, [code])
            last_resort.daemon = True
            last_resort.start()
        gc.freeze()  # Spares a last collection of what is about to go anyway.
        sys.exit(code)

    def _guarded_exit(self, status: int) -> NoReturn:
        if os.getpid() != self._process:
            self._exit(status)
        if self._verdict is not None:
            self._exit(self._verdict)
        with contextlib.suppress(OSError):
            os.write(2, f"error: a plugin or target called os._exit({status}), so the run has no verdict.\n".encode())
        self._exit(Exit.NOT_MEASURED)


class _NativeExit:
    """C's exit() runs its handlers newest first, and one that calls _exit() has the last word.

    The handlers are functions of the C library, since Python may have ended by the time that they run.
    """

    _MESSAGE = b"a plugin or target called C's exit(), so the run has no verdict."

    def __init__(self) -> None:
        import ctypes

        self._libc = libc = ctypes.CDLL(None)
        self._register = libc["__cxa_atexit"]
        self._register.argtypes = [ctypes.c_void_p] * 3
        warn = libc.warnx
        self.exit_with(Exit.NOT_MEASURED)
        self._register(warn, self._MESSAGE, None)
        if hasattr(libc, "on_exit"):
            # A fork keeps its own exit code: on_exit() hands it to the handler.
            os.register_at_fork(after_in_child=lambda: libc.on_exit(libc["_exit"], None))

    @classmethod
    def guarded(cls) -> "_NativeExit | None":
        """None where there is no such C library."""
        if sys.platform != "win32":
            with contextlib.suppress(ImportError, OSError, AttributeError):
                return cls()
        return None

    def exit_with(self, code: int) -> None:
        self._register(self._libc["_exit"], int(code), None)


def treat_termination_as_interrupt() -> None:
    """SIGTERM and SIGHUP then do whatever Ctrl-C would do at that moment."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler):
            raise KeyboardInterrupt
        handler(signal.SIGINT, frame)

    if sys.platform == "win32":
        return
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(number, interrupt)
            os.register_at_fork(after_in_child=partial(signal.signal, number, signal.SIG_DFL))
