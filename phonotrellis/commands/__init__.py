"""The command line. Each command is `command` in the module of its name, imported when it runs."""

import gc
import importlib
import logging
import os
import pkgutil
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

import click

from phonotrellis.errors import PhonotrellisError

_CLOSED_PIPE = 141  # As a shell reports SIGPIPE.


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Click would make this look like a failure.
            return _output_lost(_CLOSED_PIPE)


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from importlib.metadata import PackageNotFoundError, version

        try:
            click.echo(f"phonotrellis, version {version('phonotrellis')}")
        except PackageNotFoundError:
            click.echo("phonotrellis, from a checkout that is not installed")
        ctx.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and exit.",
)
def group() -> None:
    """Train a speech recogniser, decode audio and score the result."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn whatever a user can cause into one line and an exit status."""
    # Work is shared out by --jobs; the linear algebra library's own threads would only compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # Searching the libraries' many lasting objects frees nothing.
    for name in "stdout", "stderr":
        if getattr(sys, name) is None:  # Closed, as by `2>&-`.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        getattr(sys, name).reconfigure(encoding="utf-8", errors="surrogateescape")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("phonotrellis").setLevel(logging.INFO)
    try:
        status = group.main(arguments, prog_name="phonotrellis", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        status = _fail(error.format_message(), error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        status = _fail("interrupted", 130)
        if threading.active_count() > 1:  # The interrupt may have left a lock that they wait for.
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(status)
    except PhonotrellisError as error:
        status = _fail(str(error), 1)
    except MemoryError:
        status = _fail("out of memory; try fewer --jobs", 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        closed = isinstance(error, BrokenPipeError)
        status = _output_lost(
            _CLOSED_PIPE if closed else _fail(f"{where}{error.strerror or error}", 1)
        )
    if not status:  # An error's traceback may hold a resampler, which complains if it is not freed.
        gc.freeze()  # Likewise on the way out.
    sys.exit(status or 0)


def _output_lost(status: int) -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Nothing left to flush.
    return status


def _fail(message: str, status: int) -> int:
    click.echo(f"error: {' '.join(message.splitlines())}", err=True)
    return status
