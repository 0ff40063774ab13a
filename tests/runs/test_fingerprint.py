"""Every edit to a user's code changes its fingerprint, and nothing else does."""

import subprocess
import sys
from types import ModuleType

import pytest

from mfsgd.runs.fingerprint import fingerprint

HEAD = "import functools, threading\nimport numpy as np\nfrom scipy import stats\n"
PLACES = {
    "constant": "def f(r): return r > {}",
    "global": "C = {}\ndef f(r): return [s > C for s in r]",
    "closure": "f = (lambda c: lambda r: r > c)({})",
    "default": "def f(r, c={}): return r > c",
    "keyword default": "def f(r, *, c={}): return r > c",
    "helper": "def g(n): return g(n - 1) if n else {}\ndef f(r): return r > g(2)",
    "cached helper": "@functools.cache\ndef g(): return {}\ndef f(r): return r > g()",
    "array": "A = np.append(np.zeros(5000), {})\ndef f(r): return r > A[-1]",
    "dict and set": "D = dict(c={{'a', 'b', 'c', {}}})\ndef f(r): return D",
    "partial": "f = functools.partial(np.less, {})",
    "vectorised": "f = np.vectorize(lambda r: r > {})",
    "attribute": "class A:\n def g(self, r): return r > self.c\na = A()\na.c = {}\nf = a.g",
    "property": "class A:\n @property\n def c(self): return {}\nclass B(A): ...\nf = B()",
    "law": "LAW = stats.norm({})\ndef f(r): return LAW.cdf(r)",
    "beside a lock": "L, C = threading.Lock(), {}\ndef f(r): return L and C",
}


def made(source):
    names = {"__name__": "__main__"}
    exec(HEAD + source, names)
    return names["f"]


@pytest.mark.parametrize("source", PLACES.values(), ids=PLACES)
def test_an_edit_shows_wherever_it_is(source):
    old = fingerprint(made(source.format(2.0)))
    assert old == fingerprint(made("# a comment\nunrelated = 1\n" + source.format(2.0)))
    assert old != fingerprint(made(source.format(2.05)))


def test_an_edit_in_another_module_shows():
    f, config = made("def f(r): return r > config.C"), ModuleType("config")
    f.__globals__["config"], config.C = config, 2.0
    old = fingerprint(f)
    config.C = 2.05
    assert fingerprint(f) != old


def test_another_process_finds_the_same():
    sources = [HEAD + source.format(2.0) for source in PLACES.values()]
    code = f"""from mfsgd.runs.fingerprint import fingerprint
for source in {sources}:
    exec(source, names := {{"__name__": "__main__"}})
    print(fingerprint(names["f"]))"""
    there = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert there == [fingerprint(made(source.format(2.0))) for source in PLACES.values()]
