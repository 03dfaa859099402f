"""The `opreg` command. Each subcommand is a module with `add_arguments(parser)` and `execute(args)`."""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from types import ModuleType
from typing import NoReturn

from opreg.cli import check, cost, diff, fix, info, ops, run, show
from opreg.cli.output import BAD_USAGE, FAILED, CommandError, describe, emit_json, report_error
from opreg.errors import OpError, did_you_mean
from opreg.version import __version__

__all__ = ["main"]

_COMMANDS = {"check": check, "cost": cost, "diff": diff, "fix": fix, "run": run, "show": show, "ops": ops, "info": info}
# As a shell reports death by SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(f"{message}\nsee `{self.prog} --help`")


def _parse(argv: list[str]) -> argparse.Namespace:
    """The common options may stand on either side of the command, and files on either side of options."""
    common = _Parser(prog="opreg", add_help=False, allow_abbrev=False)
    common.add_argument("--json", action="store_true", help="print the result, or the error, as JSON")
    common.add_argument(
        "--import", dest="imports", action="append", default=[], metavar="MODULE",
        help="first import a module or .py file that registers ops, or has shaped functions to check",
    )  # fmt: skip
    args, rest = common.parse_known_args(argv)
    if rest and rest[0] in _COMMANDS:
        command = _COMMANDS[rest[0]]
        parser = _Parser(prog=f"opreg {rest[0]}", description=command.__doc__, parents=[common])
        command.add_arguments(parser)
        parser.set_defaults(execute=command.execute)
        return parser.parse_intermixed_args(rest[1:], args)
    parser = _Parser(
        prog="opreg",
        usage="opreg COMMAND [options]",
        description="commands:\n" + "\n".join(f"  {name:<7}{module.__doc__}" for name, module in _COMMANDS.items()),
        epilog="exit status: 0 for success, 1 for errors or a failed run, 2 for bad usage or an unreadable file",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        parents=[common],
    )
    parser.add_argument("--version", action="version", version=f"opreg {__version__}")
    parser.parse_known_args(rest)
    wrong = f"{rest[0]!r} is not a command{did_you_mean(rest[0], _COMMANDS)}" if rest else "a command is missing"
    parser.error(f"{wrong}\nthe commands are {', '.join(_COMMANDS)}")


def _import(name: str) -> ModuleType:
    is_file = name.endswith(".py") or os.sep in name
    folder = os.path.dirname(os.path.abspath(name)) if is_file else os.getcwd()
    if folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        if not is_file:
            return importlib.import_module(name)
        stem = os.path.splitext(os.path.basename(name))[0]
        if (spec := importlib.util.spec_from_file_location(stem, name)) is None or spec.loader is None:
            raise ImportError("it is not a .py file")
        module = importlib.util.module_from_spec(spec)
        sys.modules.setdefault(stem, module)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            if sys.modules.get(stem) is module:  # Or a later import would find it half made.
                del sys.modules[stem]
            raise
        return module
    except Exception as error:
        raise CommandError(f"cannot import {name}: {_with_line(error)}") from None


def _with_line(error: Exception) -> str:
    """An exception from the user's own code, with its last line there in place of a traceback."""
    lines = [describe(error), *getattr(error, "__notes__", ())]
    for frame, number in reversed(list(traceback.walk_tb(error.__traceback__))):
        package = frame.f_globals.get("__name__", "opreg").partition(".")[0]
        if package not in ("opreg", "numpy", *sys.stdlib_module_names) and frame.f_code.co_filename[0] != "<":
            return "\n".join([*lines, f"raised at {frame.f_code.co_filename}:{number}"])
    return "\n".join(lines)


def _execute(argv: list[str]) -> int:
    try:
        args = _parse(argv)
        with redirect_stdout(sys.stderr):  # What a module prints must not get into the results.
            args.modules = [_import(name) for name in args.imports]
        return int(args.execute(args))
    except BrokenPipeError:
        raise
    except CommandError as error:
        message, status = str(error), error.status
    except (OpError, OSError, MemoryError) as error:
        message, status = describe(error), BAD_USAGE
    except Exception as error:
        if not hasattr(error, "__notes__"):  # Kernels and shape functions get one; the rest are opreg's own bugs.
            raise
        message, status = _with_line(error), FAILED
    report_error(message)
    if "--json" in argv:
        emit_json({"error": message})
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, by default the process's own, and gives the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names from a file may not fit the terminal's encoding.
    try:
        status = _execute(list(sys.argv[1:] if argv is None else argv))
        if sys.stdout is not None:
            sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more when it exits.
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        report_error(describe(error))
        return BAD_USAGE
