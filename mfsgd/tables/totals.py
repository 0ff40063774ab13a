"""Rows that sum up other rows, known by their label or by their arithmetic."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mfsgd.checks import Array
from mfsgd.tables.advice import Said, quote, some
from mfsgd.tables.numerals import Numbers

_TOTAL = "(sub-?|grand )?tota(le?s?|al|ux)|(ins)?gesamt|(zwischen|gesamt)?summe|итого|合[計计]"
_MEAN = "all|overall|sum|mean|average|avg|median|mittelwert|durchschnitt|moyenne|promedio|ensemble"
_LABEL = re.compile(rf"(?i)\b({_TOTAL})\b|^({_MEAN})\b|^(?P<spread>sd|std|stdev|min|max|count)\W*$")

Label = tuple[int, re.Match]


def label(cells: list[str]) -> Label | None:
    """The first of a row's cells that may call it a summary, by its column."""
    words = (
        (j, _LABEL.search(cell)) for j, cell in enumerate(cells) if cell[:1] not in "-0123456789"
    )
    return next(((j, word) for j, word in words if word), None)


def _chance(row: Array, block: Array) -> float:
    """How likely a row of data is to come so near the block's sums or means, if it is near."""
    used = ~np.isnan(row) & (abs(block - row) > 0).any(axis=0)
    if len(block) < 2 or not used.any():
        return 1
    row, block = row[used], block[:, used]
    count, total, top = (~np.isnan(block)).sum(0), np.nansum(block, 0), np.nanmax(abs(block), 0)
    sample = np.nan_to_num(np.vstack([row, block[:: 1 + len(block) // 500]]))
    unit = 1e-5 * abs(row)  # of the last digit that is printed
    shown = 0.0  # a mean is often printed to fewer digits than the data
    for power in 10.0 ** np.arange(6, -1, -1):
        whole = abs(sample * power - np.rint(sample * power)) < 1e-6
        unit[whole.all(axis=0)], shown = 1 / power, 1 / power if whole[0].all() else shown
    unit = np.maximum(unit, 1e-12 * top + 1e-300)
    grain = unit * np.gcd.reduce(np.rint(sample / unit).astype(np.int64))  # 25 for 25, 50, 75
    # Values that repeat or double add up by themselves.
    is_sum = (abs(row - total) <= 0.501 * unit * np.sqrt(count)) & (abs(row) != top)
    is_sum &= abs(abs(row) - 2 * top) > unit / 2
    is_mean = abs(row - total / count) <= 0.501 * np.maximum(unit, shown)
    outsize = is_sum & (abs(row) > top)
    near = np.maximum(grain, np.where(is_sum, 2 * abs(row - total), shown))
    each = near / np.maximum(near, np.where(outsize, abs(row), 2.5 * np.nanstd(block, axis=0)))
    each = np.maximum(each, (block == row).mean(axis=0))
    telling = outsize | ((is_sum | is_mean) & (each < 0.2))
    # A total may stand beside a year or a ratio. The centre of a design stands beside a result.
    enough = (is_sum | is_mean).all() or (outsize.any() and len(block) > 2)
    if not enough or 2 * telling.sum() < len(row):
        return 1
    # It is rare, too, for a row to pass all the others, and the more so the more there are.
    return float(each[telling].prod()) / (len(block) - 1) ** min(outsize.sum(), 2)


def _subtotals(values: Array, rows: NDArray) -> Iterator[int]:
    """Those of `rows` that add up the rows since the last that did."""
    start, size = 0, 32
    while len(block := values[rows[start : start + size]]) > 2:
        sums, tops = np.nancumsum(block, axis=0)[:-1], np.fmax.accumulate(abs(block))[:-1]
        near = (abs(block[1:]) > tops) & (abs(block[1:] - sums) < 0.05 * abs(sums))
        for i in (1 + np.flatnonzero(near.any(axis=1))).tolist():
            if _chance(block[i], block[:i]) < (1e-3 if i > 3 else 1e-4):
                yield rows[start + i]
                start, size = start + i + 1, 32
                break
        else:
            if len(block) < size:
                return
            size *= 16


def _by_label(values: Array, labels: dict[int, Label]) -> set[int]:
    """A label is enough where it is no category, such as "average" beside "good" and "poor"."""
    groups, rows, found = defaultdict(list), [-1, *labels], set()
    for before, row in zip(rows, labels, strict=False):
        groups[labels[row][0], labels[row][1][0].lower()].append((before, row))
    for (_, word), spans in groups.items():
        fits = [_chance(values[row], values[i + 1 : row]) < 0.05 for i, row in spans[:50]]
        cell = labels[spans[0][1]][1].string.lower().strip(":")
        only = len(spans) == 1 and re.fullmatch(_TOTAL, cell)
        if only or word.startswith(("sub", "zwischen")) or np.mean(fits) > 0.5:
            found |= {row for _, row in spans}
    single, foot = {spans[0][1] for spans in groups.values() if len(spans) == 1}, len(values)
    while foot - 1 in single | found:
        foot -= 1
    if foot < len(values) - 1 or (foot in labels and not labels[foot][1]["spread"]):
        found |= set(range(foot, len(values)))
    return found


def require_none(
    values: Array, numbers: Numbers, labels: dict[int, Label], skip: Said, drop: bool
) -> None:
    """Refuse the rows that sum up others, but for incomplete ones that `drop` will remove."""
    if skip.entries == []:
        return
    lines = numbers.lines
    skipped = np.searchsorted(lines, [n for n in skip.entries or [] if isinstance(n, int)])
    found, count = _by_label(values, labels), -1
    while len(found) > count and len(rest := np.setdiff1d(range(len(values)), [*found])) > 2:
        count, data = len(found), values[rest]
        largest = np.bincount(np.nan_to_num(abs(data)).argmax(axis=0)).argmax()
        for i in {0, int(largest), len(rest) - 1}:
            if _chance(data[i], np.delete(data, i, axis=0)) < 1e-3:
                found.add(rest[i])
        for rows in np.split(rest, np.searchsorted(rest, sorted({*found, *skipped}))):
            found.update(_subtotals(values, rows))
    dropped = {i for i in found if drop and np.isnan(values[i]).any()}
    if suspects := [i for i in sorted(found - dropped) if not skip.clears(lines[i])]:
        first, *more = at = [lines[i] for i in suspects]
        place = f"line {first}"
        if word := labels.get(suspects[0]):
            cell = numbers.cell(suspects[0], word[0], word[1].string)
            place = f"{cell.place()}: {quote(cell.text)}"
        raise ValueError(
            f"{place} looks like a total: the sum or the mean of other rows. "
            + f"There is more of the kind on {some([f'line {n}' for n in more])}. " * bool(more)
            + f"To leave that out, pass {skip.plus(at)}. If it is data, pass {skip.clearing(at)}"
        )
