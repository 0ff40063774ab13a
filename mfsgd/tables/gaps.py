"""Cells that hold no number: a target's two labels, text, and missing values."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mfsgd.checks import Array
from mfsgd.tables.advice import Said, option, quote, some
from mfsgd.tables.numerals import MISSING, Cell, Numbers, parse

LeaveOut = Callable[[list[int]], str]
"""Gives the option that leaves out the columns of these indices."""


def labelled(numbers: Numbers) -> tuple[tuple[str, str], Array] | None:
    """If the target is text, its two labels in sorted order, and −1, +1 or NaN for each row."""
    y, texts = numbers.columns[-1], numbers.target_texts
    if y not in numbers.texts or len(texts) < len(numbers.lines):
        return None
    # Among words, "none" and "-" may well be classes.
    found = sorted(t for t in set(texts) if t.lower() not in MISSING - {"none", "-"})
    units = {re.sub(r"[\d\s.,+-]", "", t) if re.match(r"\W*\d", t) else t for t in found}
    if len(units) == 1 and re.match(r"\W*\d", found[0]):
        return None  # numbers with a unit, such as 5% and 7%
    kinds = len({text.lower().rstrip(".") for text in found})
    if len(found) != 2 or kinds != 2:
        more = f", as more are out of scope. List marks of a missing value in {option('missing')}"
        advice = "Choose another target, or keep the rows of two classes" + more * (kinds > 2)
        advice = "Spell each in one way" if kinds < len(found) else advice
        raise ValueError(
            f"{next(iter(numbers.texts[y].values())).place()}: the target is text, with "
            f"{len(found):,} label{'s' * (len(found) > 1)}: {some([*map(quote, found)])}. It must "
            f"hold numbers, or two classes. {advice}"
        )
    signs = {found[0]: -1.0, found[1]: 1.0}
    return (found[0], found[1]), np.array([signs.get(text, np.nan) for text in texts])


def fault(cell: Cell) -> str:
    reason = f"{quote(cell.text)} is not a finite number" if cell.text else "the cell is empty"
    return f"{cell.place()}: {reason}"


def only_text(cells: list[str], features: list[int], marks: set[str]) -> list[int]:
    """In a row with words and no number, such as a note or a second header, the features' words."""
    words = [
        j for j in features if cells[j][:1].isalpha() and cells[j].lower() not in MISSING | marks
    ]
    return words if words and not any(map(parse, cells)) else []


def require_no_text(
    numbers: Numbers, columns: list[int], features: list[int], leave_out: LeaveOut, missing: Said
) -> None:
    """Refuse text in `columns`. A column of text may go, but not one of numbers with a flaw."""
    counts = dict(zip(numbers.columns, np.isfinite(numbers.unsettled).mean(axis=0), strict=True))
    cells = {j: [cell] for j, cell in numbers.gaps.items() if j in features and not counts[j]}
    cells |= {j: [*texts.values()] for j, texts in numbers.texts.items() if j in columns}
    if not cells:
        return
    wordy = [
        j
        for j, texts in sorted(cells.items())
        if not counts[j]
        or (counts[j] < 0.5 and (len(texts) > 2 or texts[0].text.isalpha()))
        or (counts[j] < 0.9 and any(re.match(r"[A-Z].*\d\d", cell.text) for cell in texts))  # AB 12
    ]
    first = min((cells[j][0] for j in wordy or cells), key=lambda cell: (cell.line, cell.column))
    advice = ". Write it as a plain number" * bool(
        re.search(r"^\W*\d" if wordy else r"\d", first.text)
    )
    if wordy and set(wordy) < set(features):
        these = "this column" if len(wordy) == 1 else "the columns that are not all numbers"
        advice += f". To leave out {these}, pass {leave_out(wordy)}"
    elif not wordy and not advice:
        advice = f". If it marks a missing value, pass {missing.plus([first.text])}"
    raise ValueError(fault(first) + advice)


def complete(values: Array, numbers: Numbers, drop: bool) -> tuple[Any, list[str]]:
    """Which rows have no missing value, and a warning if there were others."""
    missing = np.isnan(values)
    lost = missing.any(axis=1)
    if not lost.any():
        return ~lost, []
    counts = [(n, j) for n, j in zip(missing.sum(axis=0), numbers.columns, strict=True) if n]
    where = some([f"{n:,} in column {quote(numbers.names[j])}" for n, j in sorted(counts)[::-1]])
    share = f"{lost.sum():,} of {len(values):,} rows"
    if drop and not lost.all():
        return ~lost, [f"dropped {share} for a missing value ({where})"]
    row = int(lost.argmax())
    j = numbers.columns[int(missing[row].argmax())]
    advice = f". Pass {option('drop_incomplete', True)} to drop such rows" * (not lost.all())
    verb = "is" if lost.sum() == 1 else "are"
    cell = numbers.gaps.get(j)
    coded = f"{numbers.cell(row, j, '').place()}: the value is missing"
    said = fault(cell) if cell and cell.row == row + 1 and cell.text.lower() in MISSING else coded
    raise ValueError(f"{said}. {share} {verb} incomplete ({where}){advice}")
