"""What `[tool.opreg]` in a `pyproject.toml` says: which models a repository has, and what each must meet."""

from __future__ import annotations

import glob
import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path

import attrs

from opreg.cli.output import CommandError
from opreg.errors import OpError, did_you_mean
from opreg.formats.detection import read_text
from opreg.shapes.parsing import parse_condition
from opreg.shapes.shape import Shape

_EXAMPLE = '[tool.opreg.models."models/encoder.onnx"]'


@attrs.frozen
class Demands:
    """What one model is checked with. A bool among the `inputs` pins a flag."""

    inputs: Mapping[str, Shape | bool] = attrs.field(factory=dict)
    assume: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()

    def __or__(self, later: Demands) -> Demands:
        return Demands({**self.inputs, **later.inputs}, self.assume + later.assume, self.accepts + later.accepts)


@attrs.frozen
class Settings:
    """`models` has the demands for each pattern of paths, which start at the folder of `path`."""

    path: Path
    models: Mapping[str, Demands]
    baseline: Path | None

    def matches(self, pattern: str) -> list[Path]:
        folder = self.path.parent
        if (folder / pattern).is_file():  # Its name may hold a `[`.
            return [folder / pattern]
        return [folder / name for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))]

    def files(self) -> list[str]:
        """Every model, by its path from the current folder. A pattern that finds none would gate nothing."""
        if not self.models:
            raise CommandError(f"{self.path} lists no models; add a table such as {_EXAMPLE}")
        for pattern in self.models:
            if not self.matches(pattern):
                raise CommandError(f"{self.path}: no file matches the model {pattern!r}")
        return list(dict.fromkeys(os.path.relpath(path) for pattern in self.models for path in self.matches(pattern)))

    def demands(self, file: str) -> Demands:
        """Those of all the patterns that match, together."""
        found = Demands()
        for pattern, demands in self.models.items():
            if os.path.realpath(file) in map(os.path.realpath, self.matches(pattern)):
                found |= demands
        return found


def find_settings(given: str | None) -> Settings | None:
    """From the given file, or else the nearest `pyproject.toml` that has the table, up to the repository's root."""
    if given is not None:
        if (settings := _read(Path(given).absolute())) is None:
            raise CommandError(f"{given} has no [tool.opreg] table")
        return settings
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "pyproject.toml").is_file() and (settings := _read(folder / "pyproject.toml")) is not None:
            return settings
        if (folder / ".git").exists():
            break
    return None


def shape_or_flag(text: str) -> Shape | bool:
    word = text.strip().lower()
    return word == "true" if word in ("true", "false") else Shape(text)


def _read(path: Path) -> Settings | None:
    try:
        tools = tomllib.loads(read_text(str(path))).get("tool", {})
        if not isinstance(tools, dict) or "opreg" not in tools:
            return None
        table = _table(tools["opreg"], "[tool.opreg]", ("models", "baseline"))
        models, baseline = table.get("models", {}), table.get("baseline")
        if isinstance(models, list | str):
            models = {pattern: {} for pattern in _texts(models, "models")}
        if not isinstance(baseline, str | None):
            raise ValueError(f"baseline must be a file's name, got {baseline!r:.100}")
        demands = {pattern: _demands(entry, pattern) for pattern, entry in _table(models, "models").items()}
    except (ValueError, OpError) as error:  # TOML's own errors among them.
        raise CommandError(f"{path}: {error}") from None
    return Settings(path, demands, None if baseline is None else path.parent / baseline)


def _table(value: object, what: str, keys: Collection[str] = ()) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a table, got {value!r:.100}")
    for key in value:
        if keys and key not in keys:
            hint = did_you_mean(key, keys) or f"; it takes {', '.join(keys)}"
            if isinstance(value[key], dict) and not did_you_mean(key, keys):
                hint += f". A model's path goes in quotes, as in {_EXAMPLE}"
            raise ValueError(f"{what} has no setting {key!r}{hint}")
    return value


def _texts(value: object, what: str) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"{what} must be a string or a list of strings, got {value!r:.100}")
    return tuple(items)


def _demands(entry: object, pattern: str) -> Demands:
    table = _table(entry, f"the model {pattern!r}", ("inputs", "assume", "accepts"))
    inputs = _table(table.get("inputs", {}), f"inputs of {pattern!r}")
    assume, accepts = (_texts(table.get(key, []), f"{key} of {pattern!r}") for key in ("assume", "accepts"))
    for text in (*assume, *accepts):
        parse_condition(text)  # So that the message can name this file.
    return Demands({name: _input(value, name, pattern) for name, value in inputs.items()}, assume, accepts)


def _input(value: object, name: str, pattern: str) -> Shape | bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str | list):
        return shape_or_flag(str(value))
    hint = "; a name with a dot goes in quotes" if isinstance(value, dict) else ""
    wanted = 'a shape such as "[batch,128]", or true or false'
    raise ValueError(f"the input {name!r} of {pattern!r} must be {wanted}, got {value!r:.100}{hint}")
