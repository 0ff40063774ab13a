"""Numbers as people write them, and the choice between a decimal point and a decimal comma."""

import math
import re
import unicodedata
from array import array
from collections import defaultdict
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mfsgd.checks import Array
from mfsgd.tables.advice import option, quote

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."}


class Form(IntEnum):
    """What a number's spelling says about the decimal mark."""

    WHOLE = 0  # 12, 1 234, 1e3
    POINT = 1  # 1.5
    COMMA = 2  # 1,5
    POINT_GROUPED = 3  # 1,234.5 or 1,234,567
    COMMA_GROUPED = 4  # 1.234,5 or 1.234.567
    UNSURE_POINT = 5  # 1.234
    UNSURE_COMMA = 6  # 1,234


SURE = {".": (Form.POINT, Form.POINT_GROUPED), ",": (Form.COMMA, Form.COMMA_GROUPED)}
UNSURE = {".": Form.UNSURE_POINT, ",": Form.UNSURE_COMMA}
OTHER = {".": ",", ",": "."}
MARKS = {".": "point", ",": "comma"}

SPACERS = " \u00a0\u2009\u202f'’"
_LEAD, _POWER = r"[1-9]\d{0,2}", r"(?:[eE][+-]?\d+)?"
_SPACED = rf"{_LEAD}(?:[{SPACERS}]\d{{3}})+"
_SPELLINGS = {  # the first that matches counts
    Form.UNSURE_POINT: rf"{_LEAD}\.\d{{3}}",
    Form.UNSURE_COMMA: rf"{_LEAD},\d{{3}}",
    Form.POINT: rf"(?:\d+\.\d*|\.\d+){_POWER}|{_SPACED}\.\d*",
    Form.COMMA: rf"(?:\d+,\d*|,\d+){_POWER}|{_SPACED},\d*",
    Form.WHOLE: rf"\d+{_POWER}|{_SPACED}",
    Form.POINT_GROUPED: rf"{_LEAD}(?:,\d{{3}})+(?:\.\d*)?",
    Form.COMMA_GROUPED: rf"{_LEAD}(?:\.\d{{3}})+(?:,\d*)?",
}
_NUMBER = re.compile("[+-]?(?:" + "|".join(f"({s})" for s in _SPELLINGS.values()) + ")", re.ASCII)
_FORMS = list(_SPELLINGS)
_FOR_FLOAT = {form: str.maketrans(",", ".", SPACERS) for form in Form} | {
    Form.POINT_GROUPED: str.maketrans("", "", ","),
    Form.COMMA_GROUPED: str.maketrans(",", ".", "."),
}


_MONEY = re.compile(r"([+-]?)([$€£¥₹]?)\s?(.+?)\s?([$€£¥₹]?)")


def parse(cell: str) -> tuple[float, Form, str] | None:
    """A stripped cell's number and currency, if any. An unsure mark is read as a decimal mark."""
    cell = cell.replace("\u2212", "-")
    match, currency = _NUMBER.fullmatch(cell), ""
    if not match and cell[:1] == cell[-1:] == "'":  # as Weka writes classes
        match = _NUMBER.fullmatch(cell := cell[1:-1])
    # Accountants put a loss in brackets.
    elif not match and (money := _MONEY.fullmatch(re.sub(r"^\((.*)\)$", r"-\1", cell))):
        cell, currency = money[1] + money[3], money[2] + money[4]
        match = _NUMBER.fullmatch(cell) if len(currency) == 1 else None
    if not match or not match.lastindex:
        return None
    form = _FORMS[match.lastindex - 1]
    return float(cell.translate(_FOR_FLOAT[form])), form, currency


def plain(number: float) -> float:
    """A number that prints as people write it: -200, and not -200.0."""
    return int(number) if number % 1 == 0 and abs(number) < 1e15 else float(number)


class Cell(NamedTuple):
    """A cell's text, its line in the file, its row of data and its column, counted from 1."""

    text: str
    line: int
    row: int
    column: int
    name: str

    def place(self) -> str:
        name = f" ({quote(self.name)})" if self.name not in ("", str(self.column)) else ""
        return f"line {self.line} (data row {self.row}), column {self.column}{name}"


class Numbers:
    """Collects the cells of the features and the target, then settles what their marks mean.

    A cell without a number counts as NaN. `gaps` keeps each column's first missing value, and
    `texts` the first of each of its first few other texts.
    """

    def __init__(self, names: list[str], columns: list[int], marks: set[str]) -> None:
        self.names, self.columns, self.marks = names, columns, marks
        self.values, self.forms, self.lines = array("d"), bytearray(), array("q")
        self.first: dict[tuple[int, Form], Cell] = {}  # of each form, in each column
        self.gaps: dict[int, Cell] = {}
        self.texts: dict[int, dict[str, Cell]] = defaultdict(dict)
        self.currencies: dict[int, str] = {}
        self.target_texts: list[str] = []

    def cell(self, row: int, j: int, text: str) -> Cell:
        """A cell in the row of this index."""
        return Cell(text, self.lines[row], row + 1, j + 1, self.names[j])

    def add(self, cells: list[str], line: int) -> None:
        row = len(self.lines)
        self.lines.append(line)
        for j in self.columns:
            text = cells[j]
            marked = self.marks and text.lower() in self.marks
            number = None if marked else parse(text)
            if number is None or math.isinf(number[0]):
                if marked or text.lower() in MISSING:
                    self.gaps[j] = self.gaps.get(j) or self.cell(row, j, text)
                elif len(self.texts[j]) < 6 and text not in self.texts[j]:
                    self.texts[j][text] = self.cell(row, j, text)
                if j == self.columns[-1]:
                    self.target_texts.append("" if marked else unicodedata.normalize("NFC", text))
                number = math.nan, Form.WHOLE, ""
            elif (j, number[1]) not in self.first:
                self.first[j, number[1]] = self.cell(row, j, text)
            if number[2] and number[2] != self.currencies.setdefault(j, number[2]):
                raise ValueError(
                    f"{self.cell(row, j, text).place()}: {quote(text)} stands below amounts in "
                    f"{self.currencies[j]}. Convert them to one currency"
                )
            self.values.append(number[0])
            self.forms.append(number[1])

    def _find(self, *forms: Form) -> Cell | None:
        return next((cell for (_, form), cell in self.first.items() if form in forms), None)

    @property
    def unsettled(self) -> Array:
        """The numbers, with every unsure mark read as a decimal mark."""
        return np.array(self.values).reshape(-1, len(self.columns))

    def settle(self, decimal: str | None, presumed: str | None) -> Array:
        """The numbers, under the mark `decimal` if given, else the one shown, else `presumed`."""
        shown = {mark: cell for mark in MARKS if (cell := self._find(*SURE[mark]))}
        if decimal and (cell := shown.get(OTHER[decimal])):
            raise ValueError(
                f"{cell.place()}: {quote(cell.text)} does not fit {option('decimal', decimal)}"
            )
        if len(shown) == 2:
            early, late = sorted(shown.values(), key=lambda cell: (cell.line, cell.column))
            raise ValueError(
                f"{late.place()}: {quote(late.text)} uses another decimal mark than "
                f"{quote(early.text)} on {early.place()}. Write all numbers in one way"
            )
        mark = decimal or next(iter(shown), presumed)
        # A lone mark is taken to set off thousands only if the caller or its own column says so.
        for (j, form), cell in self.first.items():
            if decimal or form not in UNSURE.values():
                continue
            if not mark or (form != UNSURE[mark] and (j, SURE[mark][1]) not in self.first):
                sign = "." if "." in cell.text else ","
                raise ValueError(
                    f"{cell.place()}: {quote(cell.text)} is ambiguous. Pass "
                    f"{option('decimal', sign)} if its {MARKS[sign]} is a decimal mark, or "
                    f"{option('decimal', OTHER[sign])} if it means {cell.text.replace(sign, '')}"
                )
        values = self.unsettled.ravel()
        if mark:
            thousands = np.frombuffer(self.forms, np.uint8) == UNSURE[OTHER[mark]]
            values[thousands] = np.rint(1000 * values[thousands])
        return values.reshape(-1, len(self.columns))
