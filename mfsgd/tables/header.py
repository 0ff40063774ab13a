"""Finding a table's header, and with it the separator, below any title."""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mfsgd.tables.advice import Said, option, quote, some
from mfsgd.tables.numerals import MISSING, parse
from mfsgd.tables.records import Record, records

SEPARATORS = "\t;|,"
HEAD_LINES = 200
"""The header is looked for in this many lines."""


class Header(NamedTuple):
    """The names of the columns, the lines that they take up, and what separates them."""

    names: list[str]
    line: int
    last_line: int
    separator: str

    @property
    def numbered(self) -> bool:
        """Whether the file has no header, so that the rows start on `line`."""
        return self.last_line < self.line


def _key(name: str) -> str:
    """What must agree for two names to match."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("# ")


def record_at(head: list[str], line: int, separator: str) -> Record:
    """The row that starts on `line`. It has no cells if it is not CSV, as a title need not be."""
    first = head[line - 1].removeprefix("# " if separator == " " else "")  # as NumPy marks a header
    try:
        return next(records([first, *head[line:]], separator, line))
    except ValueError:
        return Record([], line, line)


def count_numbers(cells: list[str]) -> int:
    return sum(parse(cell) is not None for cell in cells)


def _keys(cells: list[str]) -> list[str]:
    return [_key(cell) for cell in cells if cell]


def _starts_data(cells: list[str]) -> bool:
    """Whether a line is a row of data, even with values missing, and not a note like `rows,3`."""
    missing = sum(_key(cell) in MISSING for cell in cells)
    return count_numbers(cells) >= 2 or (
        count_numbers(cells) == 1 and missing == len(cells) - 1 > 0
    )


def _is_value(cell: str) -> bool:
    return parse(cell) is not None or _key(cell) in MISSING


def is_named_by_r(head: list[str], header: Header, row: Record) -> bool:
    """Whether a row opens with its name as R writes it, which quotes names and never numbers."""
    top, text = head[header.line - 1].lstrip(), head[row.line - 1].lstrip()
    quoted = top[:1] == text[:1] == '"' and text.count('"') < 2 * len(row.cells)
    return quoted and len(row.cells) == len(header.names) + 1


def _is_row_of(head: list[str], header: Header, row: Record) -> bool:
    """Whether a line fits under the header, and holds a number or a missing value there."""
    names, cells = header.names, row.cells[is_named_by_r(head, header, row) :]
    if len(cells) != len(names) or min(len(_keys(names)), len(_keys(cells))) < 2:
        return False
    under = zip(names, cells, strict=True)
    return width(cells) <= width(names) and any(name and _is_value(cell) for name, cell in under)


def width(cells: list[str]) -> int:
    """The number of cells, up to the last that is not empty."""
    return max((j + 1 for j, cell in enumerate(cells) if cell), default=0)


def filled_rows(head: list[str], start: int, separator: str) -> Iterator[Record]:
    """The rows of `head` from line `start` on, without the blank ones."""
    while start <= len(head):
        record = record_at(head, start, separator)
        start = record.last_line + 1
        if any(record.cells):
            yield record


def _below(head: list[str], header: Header) -> Record:
    return next(filled_rows(head, header.last_line + 1, header.separator), Record([], 1, 1))


def _require_one_reading(header: Header, cells: list[str], line: int, target: str) -> None:
    """A row of units, such as `s,m`, can name the target too, above another column."""
    upper, lower = _keys(header.names), _keys(cells)
    if len(upper) == len(lower) and upper.index(_key(target)) != lower.index(_key(target)):
        raise ValueError(
            f"lines {header.line} and {line} could both be the header, and they name "
            f"{quote(target)} in different columns. List the other one in {option('skip_lines')}"
        )


def _search(head: list[str], target: str, separators: str) -> tuple[Header | None, bool]:
    """The last line to name `target` before the data start, and whether they did start."""
    header, key = None, _key(target)
    for line in range(1, len(head) + 1):
        if header and line <= header.last_line:
            continue
        if header and _starts_data(record_at(head, line, header.separator).cells):
            return header, True
        for separator in separators:
            cells, _, last_line = record_at(head, line, separator)
            if (
                len(cells) > 1
                and key in map(_key, cells)
                and count_numbers(cells) < sum(map(bool, cells))
            ):
                if header and _keys(cells) == _keys(header.names):
                    return header, False
                if header and separator == header.separator:
                    if _is_row_of(head, header, Record(cells, line, last_line)):
                        return header, True
                    _require_one_reading(header, cells, line, target)
                header = Header(cells, line, last_line, separator)
                break
    return header, False


def hinted(head: list[str]) -> str | None:
    """The separator that a first line such as `sep=;` names, which is Excel's way to say it."""
    hint = re.match(r'"?sep=([^\w"\r\n.+-])', "".join(head[:1]), re.I)
    return hint[1] if hint else None


def find(head: list[str], target: str, separator: str | None) -> Header:
    """The header among the file's first lines: the row that names `target`, above the numbers."""
    header, _ = _search(head, target, separator or SEPARATORS)
    if header:
        return header
    if not separator:
        header, has_data = _search(head, target, " ")
        if header and (has_data or _is_row_of(head, header, _below(head, header))):
            unquoted = re.sub(r'".*?"', "", head[header.line - 1])
            if not set(SEPARATORS) & set(unquoted):
                return header
    raise _not_found(head, target, separator or SEPARATORS + " ")


def lone(head: list[str], name: str) -> Header | None:
    """The header of a file that is one column, called `name` or, without a header, 1."""
    line, text = next(((n, text) for n, text in enumerate(head, 1) if text.strip()), (0, ""))
    bare = name == "1" and re.fullmatch(r"[\d.eE+-]+", text.strip()) is not None
    named = _key(text.strip('"\r\n')) == _key(name)
    separator = ";" if "," in "".join(head) else ","  # which settles what 1.234 means
    return Header([name], line, line - bare, separator) if bare or named else None


def _if_none() -> str:
    return f"If the file has no header, pass {option('header', False)} and number columns from 1"


def require_names(head: list[str], header: Header, target: str, skip: Said) -> None:
    """Refuse if `target` may be a column's number, which a row of data happens to hold."""
    pairs = zip(header.names, _below(head, header).cells, strict=False)
    named = any(parse(cell) and not _is_value(name) for name, cell in pairs)
    if target in map(str, range(1, len(header.names) + 1)) and not named:
        raise ValueError(
            f"line {header.line} holds {quote(target)}, but looks like a row of data. "
            f"{_if_none()}. If it is the header, do the same and add {skip.plus([header.line])}"
        )


def _not_found(head: list[str], target: str, separators: str) -> ValueError:
    """Say what stands where a header should: above the first row of numbers."""
    filled = [line for line, text in enumerate(head, 1) if text.strip(separators + " \r\n")]
    if not filled:
        return ValueError(f"there is nothing in the first {HEAD_LINES} lines")
    for above, line in zip([0, *filled], filled, strict=False):
        for separator in separators:
            cells = record_at(head, line, separator).cells
            if count_numbers(cells) < 2 or 2 * count_numbers(cells) < sum(map(bool, cells)):
                continue
            if not above:
                return ValueError(
                    f"line {line} holds numbers, and no header above it names the column "
                    f"{quote(target)}. {_if_none()}. If these numbers are names, put a word in one"
                )
            if len(names := record_at(head, above, separator).cells) > 1:
                return _no_column("target", target, names, above)
    return ValueError(
        f"no header in the first {HEAD_LINES} lines names the target column {quote(target)} and a "
        f"feature beside it. Line {filled[0]} is {quote(head[filled[0] - 1].strip())}. "
        f"{_if_none()}. If they are set apart in an unusual way, pass {option('separator')}"
    )


def _no_column(role: str, name: str, names: Sequence[str], line: int) -> ValueError:
    keys = {_key(other): other for other in names if other}
    nearest = difflib.get_close_matches(_key(name), keys, n=1)
    listed = some([*map(quote, keys.values())], 30)
    hint = f". Did you mean {quote(keys[nearest[0]])}?" if nearest else ""
    if not (name + listed).isascii():
        hint += f"{'' if hint else '.'} If the names look garbled, pass {option('encoding')}"
    return ValueError(
        f"line {line}: the header has no column {quote(name)} for {role}, only {listed}{hint}"
    )


def column(header: Header, role: str, name: str) -> int:
    """The index of the column `name`. Letter case counts only where two names differ in no more."""
    exact = [j for j, other in enumerate(header.names) if other == name]
    found = exact or [j for j, other in enumerate(header.names) if _key(other) == _key(name)]
    if not found and header.numbered:
        raise ValueError(
            f"without a header, {role} takes column numbers from 1 to {len(header.names)}, "
            f"not {quote(name)}"
        )
    if not found:
        raise _no_column(role, name, header.names, header.line)
    if len(found) > 1:
        raise ValueError(
            f"line {header.line}: columns {found[0] + 1} and {found[1] + 1} both match "
            f"{quote(name)}. Rename one of them"
        )
    return found[0]


def require_no_data_above(head: list[str], header: Header, columns: list[int], skip: Said) -> None:
    """Refuse to pass over, as a title, a line that could be a row of the table."""
    for line in range(1, 0 if header.numbered else header.line):
        cells = record_at(head, line, header.separator).cells
        only_numbers = count_numbers(cells) == len(_keys(cells)) > 1
        if only_numbers or all(j < len(cells) and parse(cells[j]) for j in columns):
            raise ValueError(
                f"line {line} looks like data, but stands above the header on line {header.line}. "
                f"Move it below the header, or pass {skip.plus([line])}"
            )
