"""The numbers that a movable figure carries in its page."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mfsgd.book.movable import KINDS, MAX_NUMBERS, fragment

ZEROS = dict.fromkeys(KINDS["regimes"], 0)


@given(st.lists(st.floats(-1e300, 1e300, allow_subnormal=False)), st.integers(0, 10**12))
def test_floats_keep_six_digits_and_integers_all(floats, integer):
    html = fragment("regimes", **ZEROS | {"drift": floats, "times": [[integer]]})
    data = json.loads(re.search(r'json">(.*)</script>', html)[1])
    assert data["drift"] == pytest.approx(floats, rel=5.1e-6, abs=0)
    assert data["times"] == [[integer]]


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("other", {}, "kind"),
        ("regimes", {"extra": 1}, "takes exactly"),
        ("regimes", {"drift": [np.nan]}, "drift must hold finite numbers"),
        ("regimes", {"drift": ["</script>"]}, "drift must hold finite numbers"),
        ("regimes", {"drift": np.zeros(MAX_NUMBERS)}, "at most"),
    ],
)
def test_what_cannot_be_drawn_is_refused(kind, change, message):
    with pytest.raises(ValueError, match=message):
        fragment(kind, **ZEROS | change)
