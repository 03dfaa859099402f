"""A baseline: the findings that a repository has accepted, so that only new ones fail."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import attrs

from opreg.analysis.findings import RULES, Finding
from opreg.cli.output import CommandError
from opreg.errors import did_you_mean
from opreg.formats.atomic import atomic_write
from opreg.formats.detection import read_text

_VERSION = 1


@attrs.frozen(order=True)
class Entry:
    """The message is for the reader of the file: it has names of nodes, which change with each export."""

    rule: str
    subject: str
    message: str = attrs.field(default="", eq=False, order=False)

    @classmethod
    def of(cls, finding: Finding) -> Entry:
        return cls(finding.rule, finding.subject, finding.message.partition("\n")[0])


@attrs.frozen
class Baseline:
    """`entries` go by each model's path from the baseline's own folder."""

    path: Path
    entries: Mapping[str, Sequence[Entry]] = attrs.field(factory=dict)

    def _key(self, file: str) -> str:
        return Path(os.path.relpath(file, self.path.absolute().parent)).as_posix()

    def accepts(self, file: str, finding: Finding) -> bool:
        return Entry.of(finding) in self.entries.get(self._key(file), ())

    def stale(self, file: str, findings: Iterable[Finding]) -> list[str]:
        """A message for each entry of the file that is none of these findings."""
        current = set(map(Entry.of, findings))
        gone = [entry for entry in self.entries.get(self._key(file), ()) if entry not in current]
        return [self._stale(f"{file} no longer has the {entry.rule} finding {entry.subject!r}") for entry in gone]

    def missing_files(self) -> list[str]:
        return [self._stale(f"there is no file {key}") for key in self.entries if not self._exists(key)]

    def _exists(self, key: str) -> bool:
        return (self.path.parent / key).exists()

    def _stale(self, fact: str) -> str:
        return f"the baseline {os.path.relpath(self.path)} is stale: {fact}; run with --update-baseline"

    def updated(self, findings: Mapping[str, Iterable[Finding]]) -> Baseline:
        """With these findings for these files. Other files keep their entries, for as long as they exist."""
        entries = {key: found for key, found in self.entries.items() if self._exists(key)}
        entries |= {self._key(file): sorted(set(map(Entry.of, found))) for file, found in findings.items()}
        return Baseline(self.path, {key: entries[key] for key in sorted(entries) if entries[key]})

    def save(self) -> None:
        files = {key: list(map(attrs.asdict, entries)) for key, entries in self.entries.items()}
        with atomic_write(self.path) as file:
            file.write(json.dumps({"opreg_baseline": _VERSION, "files": files}, indent=2).encode() + b"\n")


def read_baseline(path: Path, may_be_new: bool) -> Baseline:
    if not path.exists():
        if may_be_new:
            return Baseline(path)
        raise CommandError(f"the baseline {path} does not exist; write it with --update-baseline")
    try:
        content = json.loads(read_text(str(path)))
    except (ValueError, RecursionError) as error:
        raise CommandError(f"the baseline {path} is not JSON: {error}") from None
    match content:
        case {"opreg_baseline": version} if version != _VERSION:
            raise CommandError(f"the baseline {path} has version {version!r:.20}, but this opreg reads {_VERSION}")
        case {"opreg_baseline": _, "files": dict() as files} if all(isinstance(v, list) for v in files.values()):
            return Baseline(path, {key: [_entry(item, path) for item in items] for key, items in files.items()})
    raise CommandError(f'{path} is not a baseline, which has "opreg_baseline" and a list for each of its "files"')


def _entry(item: object, path: Path) -> Entry:
    match item:
        case {"rule": str() as rule} if rule not in RULES:
            raise CommandError(f"the baseline {path} names {rule!r:.100}, which is no rule{did_you_mean(rule, RULES)}")
        case {"rule": str() as rule, "subject": str() as subject, **rest}:
            return Entry(rule, subject, str(rest.get("message", "")))
    raise CommandError(f'each entry of the baseline {path} has a "rule" and a "subject", got {item!r:.100}')
