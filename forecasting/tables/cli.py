"""Lets several Typer commands share a set of options without each listing them."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from forecasting.tables.options import TableOptions


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of the command's TableOptions parameter as an option of its own."""
    parameters = dict(inspect.signature(command, eval_str=True).parameters)
    (group,) = (
        parameter
        for parameter in parameters.values()
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, TableOptions)
    )
    del parameters[group.name]
    fields = dataclasses.fields(group.annotation)
    options = [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
        )
        for field in fields
    ]

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        chosen = group.annotation(**{field.name: arguments.pop(field.name) for field in fields})
        command(**arguments, **{group.name: chosen})

    signature = inspect.Signature([*parameters.values(), *options])
    expanded.__signature__ = signature  # type: ignore[attr-defined]
    expanded.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    return expanded
