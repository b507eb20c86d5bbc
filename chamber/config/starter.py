"""The files that a new installation starts from."""

from pathlib import Path

from forecasting.errors import InputError

_PACKAGE = Path(__file__).parent.parent


def write_starter(path: Path) -> None:
    _copy({Path(__file__).with_name("starter.toml"): path})


def copy_deployment(folder: Path) -> None:
    # A wheel has deploy/ inside the package; a checkout has it alongside.
    source = next(path for path in (_PACKAGE / "deploy", _PACKAGE.parent / "deploy") if path.is_dir())
    _copy({path: folder / path.relative_to(source) for path in source.rglob("*") if path.is_file()})


def _copy(targets: dict[Path, Path]) -> None:
    """Copies nothing unless every target is new."""
    for target in targets.values():
        if target.exists() or target.is_symlink():
            raise InputError(f"{target} exists and was left alone. Name another path, or remove it first.")
    for source, target in targets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:
            file.write(source.read_bytes())
