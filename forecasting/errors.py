"""Defines the error for bad input, which commands report as a message with exit status 2."""

import errno
import sys
from collections.abc import Callable
from io import TextIOWrapper


class InputError(ValueError):
    """Reports what the user can mend. Its message names the file, the key or row, and the remedy."""


def run_reporting_input_errors(command: Callable[[], object]) -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        # A terminal that lacks ° or a name's letters should not cost the user the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except InputError as error:
        message = str(error)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            message = f"{error.filename or 'The output'} is incomplete: the disk is full. Make room first."
        elif error.filename is None:
            raise
        else:
            message = f"{error.filename}: {error.strerror}. Check the path and its permissions."
    else:
        return
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)
