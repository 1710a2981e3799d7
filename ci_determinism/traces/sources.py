"""From a path to a Source, working out its kind where that is not given."""

import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ci_determinism import files
from ci_determinism.model.errors import InputError
from ci_determinism.traces import console_log, foreign_goldens, lines, rows, table
from ci_determinism.traces.collector import Source

MAX_DOCUMENT_BYTES = 1 << 30
# What to look for in a folder, in order of preference.
FILE_PATTERNS = {
    "tensorboard": "*tfevents*",
    "trainer-state": "trainer_state.json",
    "csv": "*.[ct]sv",
    "jsonl": "*.jsonl",
    "log": "*.log",
}
_SNIFFED_LINES = 50
_JSON_START = re.compile(r'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:[{\]]|$))')


class OurGolden(Exception):
    """The file is one of our own goldens, which another stage reads."""


def read(path: Path, preset: str | None = None, patterns: Sequence[str] = ()) -> Source:
    label = files.shown(path)
    forced = "log" if preset or patterns else None
    if not path.is_dir():
        files.check_size(path, lines.MAX_FILE_BYTES)
        return read_as(forced, [path], label, preset, patterns) if forced else _read_any(path, label)
    for kind in [forced] if forced else FILE_PATTERNS:
        if paths := find(path, kind):
            return read_as(kind, paths, label, preset, patterns)
    raise InputError(f"{label} has no points: it holds none of {', '.join(FILE_PATTERNS.values())}.")


def find(folder: Path, kind: str) -> list[Path]:
    return sorted(path for path in folder.rglob(FILE_PATTERNS[kind]) if path.is_file())


def read_as(
    kind: str, paths: list[Path], label: str, preset: str | None = None, patterns: Sequence[str] = ()
) -> Source:
    if kind == "tensorboard":
        from ci_determinism.traces import event_files

        return event_files.read(paths, label)
    if kind == "trainer-state":
        runs = {
            path.parent.parent if path.parent.name.startswith("checkpoint") else path.parent: path for path in paths
        }
        _only(list(runs.values()), label)
        # Each checkpoint's file holds the whole history up to it.
        states = (_trainer_state(_document(path, label), label) for path in paths)
        return max(states, key=lambda state: sum(len(series.steps) for series in state.trace.series.values()))
    path = _only(paths, label)
    if kind == "log":
        return console_log.read(path, label, preset, patterns)
    return table.read(path, label) if kind == "csv" else rows.read_json_lines(path, label)


def _only(paths: list[Path], label: str) -> Path:
    if len(paths) > 1:
        names = ", ".join("/".join(path.parts[-2:]) for path in paths[:5])
        raise InputError(f"{label} holds {len(paths)} files that could be meant ({names}). Name one.")
    return paths[0]


def _read_any(path: Path, label: str) -> Source:
    from ci_determinism.traces import event_files

    try:
        is_events = "tfevents" in path.name or event_files.begins_like_one(path)
    except OSError as error:
        raise InputError(f"Cannot read {label}: {error.strerror}.") from error
    if is_events:
        return event_files.read([path], label)
    if path.suffix.lower() == ".json" and path.stat().st_size > lines.MAX_LINE_LENGTH:
        return _read_json(path, label, "")  # it may well be a single line
    first = [line for _, line in itertools.islice(lines.numbered(path, label), _SNIFFED_LINES)]
    if not first:
        raise InputError(f"{label} has no points: it is empty.")
    if _JSON_START.match(first[0]) and (path.suffix.lower() != ".log" or all(map(_JSON_START.match, first))):
        return _read_json(path, label, first[0])
    if foreign_goldens.is_torchtitan(first):
        return foreign_goldens.read_torchtitan(path, label)
    if path.suffix.lower() in (".csv", ".tsv") or (path.suffix.lower() != ".log" and table.has_header(first)):
        return table.read(path, label)
    if path.suffix.lower() in (".json", ".jsonl"):
        return _read_json(path, label, first[0])
    return console_log.read(path, label, None)


def _read_json(path: Path, label: str, first_line: str) -> Source:
    if path.suffix.lower() == ".jsonl" or _is_row(first_line):
        return rows.read_json_lines(path, label)
    document = _document(path, label)
    if isinstance(document, list):
        return rows.from_list("json", label, document)
    if not isinstance(document, dict):
        raise InputError(f"{label} is JSON, but holds neither an object nor a list.")
    if "format" in document and "tests" in document:
        raise InputError(f"{label} is a run's result. Its values are in the `candidates` folder, or in the goldens.")
    if "format" in document:
        raise OurGolden
    return (
        _trainer_state(document, label) if "log_history" in document else foreign_goldens.from_document(document, label)
    )


def _is_row(line: str) -> bool:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(row, dict) and rows.step_name(row) is not None and not {"log_history", "format"} & row.keys()


def _document(path: Path, label: str) -> Any:
    try:
        return json.loads(files.read_bytes(path, MAX_DOCUMENT_BYTES))
    except RecursionError as error:
        raise InputError(f"{label}: the JSON is nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"{label} is cut or damaged, or holds merge markers: not valid JSON ({error}).") from error


def _trainer_state(document: Any, label: str) -> Source:
    return rows.from_list("trainer-state", label, document.get("log_history") if isinstance(document, dict) else None)
