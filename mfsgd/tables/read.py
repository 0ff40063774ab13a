"""`read_table`: choose the columns, check each row against the header, and collect the numbers."""

import csv
import io
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mfsgd.checks import Array
from mfsgd.model.laws import Table
from mfsgd.tables import advice, doubts, gaps, layout, totals
from mfsgd.tables import header as headers
from mfsgd.tables.advice import Said, option, quote
from mfsgd.tables.header import Header
from mfsgd.tables.numerals import Numbers, plain
from mfsgd.tables.records import read_text, records

MAX_NUMBERS = 5_000_000


def read_table(
    path: str | os.PathLike[str],
    target: str | int,
    *,
    features: Iterable[str | int] | None = None,
    exclude: Iterable[str | int] | None = None,
    drop_incomplete: bool = False,
    missing: Iterable[float | str] | None = None,
    skip_lines: Iterable[int | str] | None = None,
    header: bool = True,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV or TSV file of up to 50 MB and 5,000,000 numbers as a `Table`.

    The header is the row that names `target`. A title above it, units below it, blank rows, R's
    row names and pandas' index are passed over. The separator, the decimal mark and the encoding
    are taken from the file. No number is scaled, and no row is dropped unless you ask.

    Args:
        path: The file.
        target: The name of the column y, in any letter case. It holds numbers, or two labels,
            which become −1 and +1 in sorted order.
        features: The names of the columns of x, in the order wanted. By default, all the others.
        exclude: The names of columns to leave out, such as identifiers and text.
        drop_incomplete: Whether to drop the rows that miss a value in a column that is read.
        missing: More marks of a missing value, such as -999, "n.d.", or "99 in age" for one column.
            A suspect code is refused until it is listed, or cleared as in "not 999". [] clears all.
        skip_lines: Lines of the file to pass over, from 1. A row that sums up others is refused
            until it is listed, or cleared as in "not 7". [] clears all.
        header: False for a file without one. Columns are then given by number, from 1.
        separator: The character between cells. By default a tab, ";", "|", "," or spaces.
        decimal: "." or ",", for a file whose numbers leave it open, as "1,234" does.
        encoding: By default UTF-8, what a byte-order mark says, or else Windows-1252.

    Returns:
        A table with `x` and `y`, the columns' names in `features` and `target`, any `labels`,
        and each row's line in `lines`.

    Warns:
        TableWarning: If rows were dropped, or a feature looks like an identifier.

    Raises:
        ValueError: For an empty or non-numeric cell, an ambiguous number, a row that does not fit
            the header, or a missing column. The message names the line and the column.
        OSError: If the file cannot be opened.

    Example:
        >>> import pathlib, tempfile
        >>> from mfsgd import read_table
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "trees.csv")
        ...     _ = path.write_text("Survey, May\\nage;Height\\n3;1,5\\n10;4,25\\n")
        ...     table = read_table(path, target="height")
        >>> table.features, table.y.tolist()
        (('age',), [1.5, 4.25])
    """
    options = _Options(drop_incomplete, missing, skip_lines, header, separator, decimal, encoding)
    wanted = _Wanted(
        _name("target", target, header),
        None if features is None else _names("features", features, header),
        [] if exclude is None else _names("exclude", exclude, header),
    )
    (x, names, lines), labels = _read(path, wanted, options)
    return Table(
        x[:, :-1], x[:, -1], features=names[:-1], target=names[-1], labels=labels, lines=lines
    )


class Inputs(NamedTuple):
    """Rows without a target: their numbers, the columns' names, and their lines in the file."""

    x: Array
    features: tuple[str, ...]
    lines: Array


def read_inputs(
    path: str | os.PathLike[str], features: Iterable[str | int], **options: Any
) -> Inputs:
    """Read the columns `features`, in that order, from a file that needs no target.

    It takes the options of `read_table` from `drop_incomplete` on, and a table's `features`.
    """
    given = _Options(**options)
    if not (names := _names("features", features, given.header)):
        raise ValueError("features must name at least one column")
    return _read(path, _Wanted(names[-1], names[:-1], [], inputs=True), given)[0]


@dataclass
class _Options:
    drop_incomplete: bool = False
    missing: Any = None
    skip_lines: Any = None
    header: bool = True
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in ("drop_incomplete", "header"):
            if not isinstance(flag := getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, not {flag!r}")
        if (mark := self.separator) is not None and not re.fullmatch(r'[^\w"\r\n.+-]|_', str(mark)):
            raise ValueError(f"separator must be one character, such as ';' or '\\t', not {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if not isinstance(self.encoding, str | None):
            raise TypeError(f"encoding must be a name such as 'cp1251', not {self.encoding!r}")
        self.missing = _said("missing", self.missing)
        self.skip_lines = _said("skip_lines", self.skip_lines)
        for line in self.skip_lines.entries or []:
            if not re.fullmatch(r"(not )?[1-9]\d*", str(line)):
                raise ValueError(f"skip_lines must number lines from 1, not {line!r}")


def _said(name: str, given: Any) -> Said:
    """A number may come as text, as it does from the command line."""
    entries: list[float | str] = []
    for entry in [] if given is None else _entries(given):
        if isinstance(entry, bool) or not isinstance(entry, Real | str):
            raise TypeError(f"{name} must list numbers or texts, not {entry!r}")
        try:
            entries.append(plain(float(entry)) if np.isfinite(float(entry)) else str(entry))
        except ValueError:
            entries.append(str(entry).strip())
    return Said(name, None if given is None else entries)


class _Wanted(NamedTuple):
    target: str
    features: list[str] | None
    exclude: list[str]
    inputs: bool = False
    """Whether `target` is just the last feature, by which the header is found."""

    def columns(self, header: Header) -> list[int]:
        """The indices of the features, then of the target."""
        y = headers.column(header, "features" if self.inputs else "target", self.target)
        out = {headers.column(header, "exclude", name) for name in self.exclude}
        if y in out:
            raise ValueError(f"exclude must not name the target, {quote(self.target)}")
        if self.features is None:
            x = [j for j, name in enumerate(header.names) if name and j != y]
        else:
            x = [headers.column(header, "features", name) for name in self.features]
        if len({*x, y}) <= len(x):
            raise ValueError(
                f"features must name no column twice, nor the target, not {self.features}"
            )
        if not set(x) - out and not self.inputs:
            raise ValueError(
                f"line {header.line}: there must be a named column of features beside "
                f"{quote(self.target)}{' and those in exclude' * bool(out)}"
            )
        return [*(j for j in x if j not in out), y]


def _name(role: str, name: object, header: bool) -> str:
    if not header and isinstance(name, Integral) and not isinstance(name, bool):
        return str(name)
    if not isinstance(name, str):
        raise TypeError(
            f"{role} must name columns in text, or number them with header=False, not {name!r}"
        )
    if not name.strip():
        raise ValueError(f"{role} must name a column, not {name!r}")
    return name if header else name.removeprefix("column ")


def _entries(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _names(role: str, names: object, header: bool) -> list[str]:
    return [_name(role, name, header) for name in _entries(names)]


def _read(path: Any, wanted: _Wanted, options: _Options) -> tuple[Inputs, Any]:
    """The columns with the target last, and its labels. Messages may be published: no folder."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the path of a file, not {path!r}")
    try:
        text = read_text(Path(path).expanduser(), options.encoding)
        columns, labels, remarks = _table(text, wanted, options)
    except ValueError as error:
        raise ValueError(f"{Path(path).name}: {error}") from None
    for remark in remarks:
        advice.warn(f"{Path(path).name}: {remark}")
    return columns, labels


def _header(head: list[str], wanted: _Wanted, options: _Options) -> Header:
    """The columns as the rows have them."""
    separator = options.separator or headers.hinted(head)
    if wanted.inputs and not wanted.features and (lone := headers.lone(head, wanted.target)):
        return lone
    if not options.header:
        return layout.numbered(head, separator, options.skip_lines)
    header = headers.find(head, wanted.target, separator)
    headers.require_names(head, header, wanted.target, options.skip_lines)
    return layout.with_row_names(head, layout.respaced(head, header))


def _lines(text: str, skip: Said) -> Iterable[str]:
    """The file's lines, with a blank for each that is skipped, so the rest keep their place."""
    skipped, number = {n for n in skip.entries or [] if isinstance(n, int)}, 0
    for number, line in enumerate(io.StringIO(text, newline=""), 1):
        yield "\n" if number in skipped else line
    if max(skipped, default=0) > number:
        raise ValueError(f"skip_lines names line {max(skipped)}, but the last is line {number}")


def _require_few(text: str, header: Header, columns: int, skip: Said) -> None:
    """Count the rows first, which is many times quicker than reading their numbers."""
    body = islice(_lines(text, skip), header.last_line, None)
    rows = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    with suppress(csv.Error):  # `records` says where
        if next(islice(filter(any, rows), MAX_NUMBERS // columns, None), None):
            raise ValueError(
                f"line {header.last_line + rows.line_num}: the table is past the limit of "
                f"{MAX_NUMBERS:,} numbers. Load it in another way, and give the arrays to "
                "Table(x, y)"
            )


@np.errstate(all="ignore")  # numbers near 1e308 overflow in the checks, which then pass them
def _table(text: str, wanted: _Wanted, options: _Options) -> tuple[Inputs, Any, list[str]]:
    skip, missing = options.skip_lines, options.missing
    head = list(islice(source := iter(_lines(text, skip)), headers.HEAD_LINES))
    header = _header(head, wanted, options)
    columns = wanted.columns(header)
    features = columns if wanted.inputs else columns[:-1]
    headers.require_no_data_above(head, header, columns, skip)
    _require_few(text, header, len(columns), skip)
    body = records(chain(head[header.last_line :], source), header.separator, header.last_line + 1)
    numbers = Numbers(header.names, columns, {str(mark).lower() for mark in missing.entries or []})
    marked, notes = {}, []
    rows = layout.rows(body, header, columns, wanted.features is not None, skip)
    for row, (cells, line, _) in enumerate(rows):
        numbers.add(cells, line)
        if label := totals.label(cells):
            marked[row] = label
        if numbers.texts and (texts := gaps.only_text(cells, features, numbers.marks)):
            notes.append(numbers.cell(row, texts[0], cells[texts[0]]))
    if not numbers.lines:
        raise ValueError(f"there are no rows below the header on line {header.line}")
    if 0 < len(notes) <= len(numbers.lines) / 2:
        raise ValueError(
            f"{gaps.fault(notes[0])}, and the row holds none. To leave out such rows, pass "
            f"{skip.plus(note.line for note in notes)}"
        )

    def leave_out(more: list[int]) -> str:
        names = [*wanted.exclude, *(header.names[j] for j in more)]
        return option("exclude", names if options.header else sorted(map(int, names)))

    try:
        labels, signs = (not wanted.inputs and gaps.labelled(numbers)) or (None, None)
        optional = [] if wanted.inputs else features
        gaps.require_no_text(numbers, features if labels else columns, optional, leave_out, missing)
    except ValueError:  # the text may be a total's label, and then the row must go, not its column
        totals.require_none(numbers.unsettled, numbers, marked, skip, drop=False)
        raise
    # Spreadsheets that write 1.234 for a thousand and more use other separators than these.
    values = numbers.settle(options.decimal, presumed="." if header.separator in ", " else None)
    doubts.remove_codes(values, numbers, missing)
    measured = values[:, :-1] if labels else values
    totals.require_none(measured, numbers, marked, skip, options.drop_incomplete)
    doubts.require_no_codes(values, numbers, missing)
    if labels:
        headers.require_no_data_above(head, header, features, skip)
        values[:, -1] = signs
    remarks = [] if wanted.inputs else [*doubts.identifiers(values, numbers, leave_out)]
    kept, dropped = gaps.complete(values, numbers, options.drop_incomplete)
    names = tuple("column " * header.numbered + header.names[j] for j in columns)
    return Inputs(values[kept], names, np.array(numbers.lines)[kept]), labels, dropped + remarks
