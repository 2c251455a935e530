"""Runs the `libsvm-ml` command."""

from __future__ import annotations

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from .arguments import PROGRAM, parse
from .messages import say, stage_lines

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command within this process, and give its exit status."""
    return _run(sys.argv[1:] if argv is None else argv, as_stock=False)


def program_main() -> int:
    """Run the program `libsvm-ml`."""
    return _as_program(sys.argv[1:], as_stock=False)


def train_main() -> int:
    """Run `libsvm-ml-train`, which serves scripts that call svm-train."""
    return _as_program(["train", *sys.argv[1:]], as_stock=True)


def predict_main() -> int:
    """Run `libsvm-ml-predict`, which serves scripts that call svm-predict."""
    return _as_program(["predict", *sys.argv[1:]], as_stock=True)


def _as_program(argv: Sequence[str], as_stock: bool) -> int:
    """Run as the owner of the process.

    A signal to stop unwinds like Ctrl-C, so no draft is left.
    """
    received = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), stop)
    status = _run(argv, as_stock)
    for number in received:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    if status == _INTERRUPTED:
        os._exit(status)  # a normal exit would free memory that LibSVM is still reading
    return status


def _load_libsvm() -> None:
    try:
        import libsvm.svm  # noqa: F401
    except Exception as error:  # it raises no finer kind
        advice = "install libsvm-official again"
        if sys.platform == "win32":
            advice = "install Microsoft's Visual C++ Redistributable, which it needs"
        raise ImportError(f"LibSVM cannot be loaded ({error}); {advice}") from None


def _run(argv: Sequence[str], as_stock: bool) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # label names come out as they do in files
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        arguments = parse(argv)
        arguments.as_stock = as_stock
        # Only now, so that --help need not wait. SciPy comes first, because libsvm imports it
        # under a bare `except`, which would swallow Ctrl-C.
        import scipy.sparse  # noqa: F401

        _load_libsvm()
        from . import explaining, predicting, reporting, training

        commands = {
            "train": training.run_train,
            "tune": training.run_tune,
            "predict": predicting.run_predict,
            "transform": predicting.run_transform,
            "evaluate": reporting.run_evaluate,
            "compare": reporting.run_compare,
            "compact": reporting.run_compact,
            "describe": reporting.run_describe,
            "explain": explaining.run_explain,
            "suspects": explaining.run_suspects,
        }
        with warnings.catch_warnings(), stage_lines(arguments.quiet):
            warnings.showwarning = lambda message, *_, **__: say("warning", message)
            commands[arguments.command](arguments)
            print(end="", flush=True)
    except KeyboardInterrupt:
        print(f"\n{PROGRAM}: interrupted", file=sys.stderr, flush=True)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except MemoryError:
        say("error", "out of memory; set --memory-mb lower, or use fewer rows or labels")
        return 1
    except (ValueError, OSError, ImportError) as error:
        if isinstance(error, OSError) and error.filename:
            say("error", f"{error.filename}: {error.strerror}")
        else:
            say("error", error)
        return 1
    return 0
