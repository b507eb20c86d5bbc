"""Running the futures command as a user would, remembering each result."""

import json
import resource
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import joblib

CACHE = Path(__file__).parents[1] / ".cache" / "futures"


def remembered(key: Sequence[object], measure: Callable[[], Any]) -> Any:
    file = CACHE / f"{joblib.hash([str(part) for part in key])}.json"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def backtest(*arguments: object) -> dict[str, Any]:
    """The command's JSON, with the CPU seconds that it took in one process."""

    def measure() -> dict[str, Any]:
        program = Path(sys.executable).with_name("futures")
        command = [str(part) for part in (program, "backtest", *arguments, "--json", "--jobs", 1)]
        before = _children_seconds()
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode:
            raise RuntimeError(finished.stderr)
        return {**json.loads(finished.stdout), "cpu": _children_seconds() - before}

    result: dict[str, Any] = remembered(arguments, measure)
    return result


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, each row as it is ready."""
    print(f"\n{title}\n\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
