"""The command line's entry point: one message and no traceback for anything a user can cause."""

import io
import os
import shlex
import sys
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError

import fhat
from fhat.cli import COMMAND
from fhat.errors import FhatError, FhatWarning

app = App(
    name="fhat",
    help="Statistical learning from a table and a formula. DATA is a file or a bundled data set.",
    version=fhat.__version__,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.command("fhat.cli.compare:compare", name="compare", help="Rank methods by held-out error.")
app.command("fhat.cli.fit:fit", name="fit", help="Fit one method and print its summary.")
app.command("fhat.cli.describe:describe", name="describe", help="Summarise a table's columns.")
app.command("fhat.cli.simulate:simulate", name="simulate", help="Measure bias and variance.")
app.command("fhat.cli.predict:predict", name="predict", help="Predict from a saved model.")


def main(arguments: Sequence[str] | None = None) -> int:
    COMMAND.set(shlex.join(["fhat", *(sys.argv[1:] if arguments is None else arguments)]))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack some of the user's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FhatWarning)  # The printed result repeats each of them.
        try:
            app(arguments, exit_on_error=False, print_error=False)
            sys.stdout.flush()
        except CycloptsError as error:
            return _fail(f"{error} See `fhat --help`.", 2)
        except FhatError as error:
            return _fail(str(error), 1)
        except MemoryError:
            return _fail("There is not enough memory. Use fewer rows or terms.", 1)
        except KeyboardInterrupt:
            return _fail("Stopped.", 130)
        except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def _fail(message: str, status: int) -> int:
    from fhat.display.text import printable

    print(f"fhat: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
    return status
