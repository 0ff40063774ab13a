"""What the chapter own_problem makes of a reader's file, before it trains anything."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mfsgd.book import sources

pytestmark = pytest.mark.filterwarnings("error")

GOOD = "id;body mass;site;none\na;60,5;0,1;1\nb;70;0,1;4\nc;90;0,1;2\n"


@pytest.fixture
def given(tmp_path):
    def write(content, **more):
        (tmp_path / "my.csv").write_text(content, encoding="utf-8")
        return {"data": str(tmp_path / "my.csv"), "target": "y"} | more

    return write


def test_columns_are_standardised_and_a_constant_one_is_left_out(given):
    namespace = {}
    for cell in sources.read("own_problem").cells:
        if {"parameters", "check"} & set(cell.metadata.get("tags", [])):
            exec(cell.source, namespace)
            namespace |= given(GOOD, target="none", features="body mass, site", decimal=",")
    mass = np.array([60.5, 70, 90])
    assert_allclose(namespace["table"].x, ((mass - mass.mean()) / mass.std())[:, None])
    assert_allclose(
        namespace["centres"][0] + namespace["scales"][0] * namespace["table"].y, [1, 4, 2]
    )


@pytest.mark.parametrize(
    ("content", "more", "message"),
    [
        ("x,y\n1,2\n3,oops\n", {}, "line 3.*oops"),
        ("x,y\n1,2\n3,4\n", {"target": "z"}, "z"),
        ("x,y\n1,2\n3,4\n", {"target": None}, "target must name"),
        ("x,y\n1,2\n3,4\n", {"data": None}, "target describes a file"),
        ("x,y\n1,2\n3,4\n", {"data": "absent.csv"}, "cannot read absent.csv"),
        ("x,y\n1,2\n3,4\n", {"activation": "relu"}, "activation must be one of"),
        ("x,y\n1,2\n3,2\n", {}, "the target 'y' has one value"),
        ("x,y\n1,2\n1,3\n", {}, "every feature has one value"),
        ("x,y\n1e200,2\n1,3\n", {}, "change its unit"),
    ],
)
def test_a_bad_file_is_refused_by_the_check_cell(given, content, more, message):
    with pytest.raises(ValueError, match=message):
        sources.check(sources.read("own_problem"), given(content, **more))


def test_too_many_features_are_refused(given):
    header = ",".join(["y", *(f"x{k}" for k in range(499))])
    with pytest.raises(ValueError, match="choose fewer columns"):
        sources.check(sources.read("own_problem"), given(f"{header}\n{'1,' * 500}\n{'2,' * 500}\n"))
