"""Declares what a user can say about a file, and lets several Typer commands share those options."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, Literal, get_args

import typer

from forecasting.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


def in_panel(panel: str | None) -> Callable[..., Any]:
    """Make a function that declares an option in that panel of --help."""

    def declare(text: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
        return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **more)

    return declare


rare_option = in_panel("Reading files (rarely needed)")


@dataclass(frozen=True)
class TableOptions:
    """The options say how to read a table. Each one left as None is worked out from the file."""

    time_column: Annotated[str | None, rare_option("The column of dates.", "HEADER")] = None
    date_order: Annotated[DateOrder | None, rare_option("How to read a date such as 01/02/2024.")] = None
    decimal: Annotated[DecimalMark | None, rare_option("The decimal mark, for a number like 1,234.")] = None
    encoding: Annotated[str | None, rare_option("The text encoding, such as gbk or big5.", "NAME")] = None
    sheet: Annotated[str | None, rare_option("The sheet of a workbook.", "NAME")] = None

    def __post_init__(self) -> None:
        for name, choices in (("date_order", get_args(DateOrder)), ("decimal", get_args(DecimalMark))):
            if (given := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name}={given!r}: give one of {', '.join(choices)}.")


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of the command's one dataclass parameter as an option of its own."""
    parameters = dict(inspect.signature(command, eval_str=True).parameters)
    (group,) = (parameter for parameter in parameters.values() if is_dataclass(parameter.annotation))
    del parameters[group.name]
    keyword, shared = inspect.Parameter.KEYWORD_ONLY, fields(group.annotation)
    options = [inspect.Parameter(f.name, keyword, default=f.default, annotation=f.type) for f in shared]

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        chosen = group.annotation(**{field.name: arguments.pop(field.name) for field in shared})
        command(**arguments, **{group.name: chosen})

    signature = inspect.Signature([*parameters.values(), *options])
    expanded.__signature__ = signature  # type: ignore[attr-defined]
    expanded.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    return expanded
