"""How the rows lie: under no header, spaced unlike their header, or after names of their own."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from mfsgd.tables import header as headers
from mfsgd.tables.advice import Said, option, quote
from mfsgd.tables.header import HEAD_LINES, SEPARATORS, Header, count_numbers, record_at
from mfsgd.tables.numerals import MISSING, Cell, Form, parse
from mfsgd.tables.records import Record

_UNIT = re.compile(r"(?!\W*\d(?!/)).*([^\W\d]|[%°$€£])")


def numbered(head: list[str], separator: str | None, skip: Said) -> Header:
    """The columns of a file without a header, whose names are their numbers."""
    filled = (n for n, text in enumerate(head, 1) if text.strip(SEPARATORS + ' "\r\n'))
    line = next((n for n in filled if not re.match(r'(?i)# |"?sep=', head[n - 1])), 0)
    if not line:
        raise ValueError(f"there is nothing in the first {HEAD_LINES} lines")
    first, spaced = quote(head[line - 1].strip()), record_at(head, line, " ").cells
    for mark in separator or SEPARATORS + " ":
        cells, rows = record_at(head, line, mark).cells, [*headers.filled_rows(head, line, mark)]
        if len(cells) < 2 or not any(count_numbers(row.cells) for row in rows):
            continue
        if not separator and count_numbers(spaced) == len(spaced) and " " in "".join(cells):
            raise ValueError(
                f"line {line}: {first} can be split in two ways. "
                f"Pass {option('separator', ' ')} or {option('separator', mark)}"
            )
        named = [*filter(None, cells)]  # pandas calls columns that have no names 0, 1, 2
        if named[1:] and named == [*map(str, range(len(named)))] and not skip.clears(line):
            raise ValueError(
                f"line {line}: if {first} only numbers the columns, pass {skip.plus([line])}. "
                f"If it is data, pass {skip.clearing([line], last=False)}"
            )
        width = min(len(cells), max(headers.width(row.cells) for row in rows))
        return Header([str(j + 1) for j in range(width)], line, line - 1, mark)
    raise ValueError(
        f"line {line}: {first} is not a row of numbers. If it is a title, pass "
        f"{skip.plus([line])}. "
        f"If the columns are set apart in an unusual way, pass {option('separator')}"
    )


def respaced(head: list[str], header: Header) -> Header:
    """The header with the separator of its rows, where one has spaces and the other tabs."""
    below = [text for text in head[header.last_line :] if text.strip()]
    if header.separator == "\t" and not any("\t" in text for text in below):
        return header._replace(separator=" ")
    tabs = {0 if re.search(" \t|\t ", text) else text.count("\t") for text in below}
    if header.separator == " " and tabs == {len(header.names) - 1}:
        return header._replace(separator="\t")  # which keeps an empty cell in its place
    return header


def with_row_names(head: list[str], header: Header) -> Header:
    """Give a column to R's row names, for which its header has no cell, where quotes show them."""
    rows = [*headers.filled_rows(head, header.last_line + 1, header.separator)]
    names = {row.cells[0] for row in rows} - {""}
    if (
        (all(header.names) and rows and len(names) == len(rows))
        and max(headers.width(row.cells) for row in rows) == len(header.names) + 1
        and headers.is_named_by_r(head, header, rows[0])
    ):
        return header._replace(names=["", *header.names])
    return header


def rows(
    body: Iterable[Record], header: Header, columns: list[int], chosen: bool, skip: Said
) -> Iterator[Record]:
    """Give the rows that are not blank or units, and refuse one whose cells may have slipped."""
    names, separator, width = header.names, header.separator, headers.width(header.names)
    nameless = [] if chosen else [j for j in range(width) if not names[j]]
    slipped = f"Look for a {separator!r} inside a number or an unquoted text"
    last_is_read, usual = width - 1 in columns, 0

    def is_index(j: int, cell: str) -> bool:
        """pandas and R leave the first columns unnamed. Fractions there are more likely data."""
        number = parse(cell)
        return not any(names[:j]) and (not number or number[1] is Form.WHOLE)

    def fault(record: Record) -> tuple[int, str] | None:
        cells = record.cells
        if len(cells) < width:
            reason = f"the row ends before this column: {quote(separator.join(cells))}"
            return len(cells), f"{reason}. If it is a note, pass {skip.plus([record.line])}"
        if extra := [j for j in range(width, len(cells)) if cells[j]]:
            if header.numbered:
                return extra[0], f"line {header.line} has {width} columns. {slipped}"
            reason = f"the header on line {header.line} names {width} columns. {slipped}"
            hint = ". If the rows open with their names, name that column and exclude it"
            return extra[0], reason + hint * (row == 1)
        # An empty cell at the end may have been pushed there from a last column that is not read.
        if len(cells) != usual and not last_is_read:
            return width, f"the row has {len(cells)} cells and the first has {usual}. {slipped}"
        if filled := [j for j in nameless if cells[j] and not is_index(j, cells[j])]:
            return filled[0], f"the column has no name. Name it, or pass {option('features')}"
        for j, cell in enumerate(cells if record.last_line > record.line else []):
            if cell.count(separator) >= width - 1:
                return j, f"a quote that closes on line {record.last_line} may hide other rows"
        return None

    def is_units(cells: list[str]) -> bool:
        """Text alone, such as m/s or %, which is neither a value with its unit nor a gap."""
        read = {j: cell for j, cell in enumerate(cells) if j in columns and cell not in ("", "-")}
        units = all(_UNIT.match(cell) and cell.lower() not in MISSING for cell in read.values())
        other = header.numbered or count_numbers(cells) or len(cells) > len(names)
        return units and not other and bool(read.keys() & columns[:-1])

    filled = (record for record in body if any(record.cells))
    first = [*islice(filled, 2)]
    if len(first) == 2 and is_units(first[0].cells) and count_numbers(first[1].cells):
        del first[0]
    for row, record in enumerate(chain(first, filled), 1):
        usual = usual or len(record.cells)
        if found := fault(record):
            j, reason = found
            cell = Cell("", record.line, row, j + 1, names[j] if j < width else "")
            raise ValueError(f"{cell.place()}: {reason}")
        yield record
