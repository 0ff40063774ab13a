"""Numbers that are probably no measurements: codes for a missing value, and identifiers."""

import re
from collections.abc import Iterator

import numpy as np

from mfsgd.checks import Array
from mfsgd.tables.advice import Said, quote, some
from mfsgd.tables.gaps import LeaveOut
from mfsgd.tables.numerals import Numbers, plain

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])id($|[\W_])|^(index|row|rownames|no\.?|#|unnamed: \d+)$)|[a-z]I[dD]$"
)
_TIME = re.compile(r"year|month|week|day|hour|minute|second|time|step|^t$|^age$", re.I)
# Nines, as in 999.9 or -9998, and the fill values of well logs, 16-bit integers and netCDF.
_NINES = re.compile(r"-?9\.?9(\.?9)*|-0\.99+")
_CODE = re.compile(
    _NINES.pattern + r"|-?99+[78]|-999\.25|-?3276[78]|65535|-?(1|9\.96\d+)e\+(20|3.)"
)
_ROUND = re.compile(r"-([1-9])(0*|\1+)")


def _suspects(column: Array) -> Iterator[float]:
    """The values that look like a code and stand apart. One sign alone proves nothing."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    spiked = len(values) < 2 or counts >= 5 * np.median(counts)  # or the column's only value
    spikes = values[(values < -9.9) & spiked]
    yield from (value for value in spikes if _NINES.fullmatch(str(plain(value))))
    for end in (slice(None), slice(None, None, -1)):
        v, n = values[end], counts[end]
        # Codes come in families, such as -9999 and -9998, which must not shield each other.
        for k in range(1, min(len(v), 4)):
            code, rest, text = v[k - 1], v[k:], str(plain(v[k - 1]))
            coded, repeated = _CODE.fullmatch(text), n[k - 1] > 1
            if not (coded or _ROUND.fullmatch(text)):
                break
            gap, span = abs(rest[0] - code), max(np.ptp(rest), abs(rest[0]) / 1.5)
            far, alone_below_zero = gap > 1.5 * span, code < 0 <= rest.min()
            if coded and code < 0:
                odd = (far or alone_below_zero) and (repeated or code < -9.9)
                odd |= repeated and gap > span / 4
            elif coded:  # a lone 99 is often an outlier, and among prices nines are the rule
                prices = np.mean([str(plain(x)).endswith("99") for x in rest[:20]]) > 0.5
                odd = (
                    far
                    and not prices
                    and (repeated or code > 99 or (code == 99 and gap > 10 * span))
                )
            elif len(rest) < 5:  # classes, or the levels of an experiment
                odd = code == -200 and far
            else:
                apart = alone_below_zero and gap > 2.5 * np.median(abs(np.diff(rest[:20])))
                odd = (repeated and (far or apart)) or (code == -200 and far)
            if odd:
                yield from v[:k]
                break


def require_no_codes(values: Array, numbers: Numbers, missing: Said) -> None:
    """Refuse the first suspect code, until `missing` says what it is."""
    suspects = [set(_suspects(column)) for column in values.T]
    codes = sorted(code for code in set().union(*suspects) if not missing.clears(plain(code)))
    for code in codes:
        hits = values == code
        odd = np.array([code in found for found in suspects])
        # Where it is the lowest or highest value it is the same code. Elsewhere it may be data.
        odd |= (abs(code) > 99 or code < -9) & hits.any(0) & ~(values * code > code * code).any(0)
        names = [numbers.names[j] for j, flag in zip(numbers.columns, odd, strict=True) if flag]
        each = [f"{plain(code)} in {name}" for name in names]
        row, j = np.argwhere(hits & odd)[0]
        raise ValueError(
            f"{numbers.cell(row, numbers.columns[j], '').place()}: {plain(code)} looks like a code "
            f"for a missing value ({(hits & odd).sum():,} in {some([*map(quote, names)], 30)}). "
            f"If it is one, pass {missing.plus(each if hits[:, ~odd].any() else [plain(code)])}. "
            f"If it was measured, pass {missing.clearing([plain(code)], len(codes) == 1)}"
        )


def remove_codes(values: Array, numbers: Numbers, missing: Said) -> None:
    """Put NaN for the numbers in `missing`, however the file spells them."""
    for entry in missing.entries or []:
        code, _, name = str(entry).partition(" in ")
        if re.fullmatch(r"-?\d+(\.\d+)?(e[+-]\d+)?", code):
            inside = [not name or numbers.names[j].lower() == name.lower() for j in numbers.columns]
            if not any(inside):
                raise ValueError(f"missing names {quote(name)}, which is no column that is read")
            values[(values == float(code)) & inside] = np.nan


def identifiers(values: Array, numbers: Numbers, leave_out: LeaveOut) -> Iterator[str]:
    """Warn of a feature, beside others, that is named as an identifier or counts the rows."""
    features = numbers.columns[:-1]
    for j, column in zip(features if len(features) > 1 else [], values.T, strict=False):
        name, counted = numbers.names[j], np.sort(column) - column.min() == np.arange(len(column))
        counts = len(column) >= 5 and counted.all() and not _TIME.search(name)
        if (counts or _IDENTIFIER.search(name)) and (column == np.rint(column)).all():
            yield (
                f"column {quote(name)} looks like an identifier, and is read as a feature. "
                f"If it is one, pass {leave_out([j])}"
            )
