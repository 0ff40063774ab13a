"""A chapter's one helper: it reads the parameters, and publishes numbers, tables and figures.

Whatever it publishes carries a record under the key "mfsgd" of the output's metadata. The site
is built from these records, and the checks compare them.
"""

import ast
import base64
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from IPython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from mfsgd import checks
from mfsgd.book import bundle, numerals, record, sources
from mfsgd.book.origin import Origin, describe, run_command
from mfsgd.book.rules import USUAL, Added, Rule
from mfsgd.model.problem import Problem
from mfsgd.runs.ensemble import admit, replica_numbers
from mfsgd.sgd.simulate import experiment
from mfsgd.tables.advice import TableWarning
from mfsgd.theory.doubts import SolverWarning

HIDDEN = "application/papermill.record/"
"""The prefix by which MyST-NB knows an output that is glued but not shown."""


def require_memory(problem: Problem, *, N: int, replicas: int = 1, **arguments: Any) -> None:
    """Refuse at once a call of `simulate` that is too large, in memory or in steps.

    It takes `times`, and may take `observables`, `batch_size` and `engine`.
    """
    what = f"{replicas:,} replicas with N = {N:,} and d = {problem.d:,}"
    checks.require_memory(8.0 * replicas, what)
    admitted = partial(admit, count=len(replica_numbers(replicas)), workers=1)
    admitted(experiment(problem, N, admit=admitted, **arguments))


def _read(rule: Rule, name: str, value: object) -> Any:
    try:
        return rule(name, value)
    except TypeError as error:  # from any rule, a user's included, this means bad input
        raise checks.WrongType(str(error)) from None


def _require_steps(N: int, T: float) -> None:
    if N * T < 1:
        raise ValueError(f"T is too short: a network of width {N} would take no step")


def _injected(namespace: Mapping[str, Any]) -> list[str]:
    """Return the names that papermill set, if the cell that ran last was papermill's."""
    history = namespace.get("In", [])
    if len(history) < 2 or not history[-2].startswith("# Parameters\n"):
        return []
    nodes = ast.walk(ast.parse(history[-2]))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def _show(data: dict[str, str], metadata: dict[str, Any]) -> None:
    if get_ipython() is not None:
        display(data, raw=True, metadata=metadata)


_to_stderr = warnings.showwarning


def _show_warning(
    message: Warning | str, category: type[Warning], *where: Any, **more: Any
) -> None:
    """Put the solver's and the reader's warnings on the page too, which keeps no stderr."""
    if issubclass(category, SolverWarning | TableWarning):
        _show({"text/markdown": f"**Warning:** {_plain(str(message))}."}, {})
    if issubclass(category, TableWarning):  # it is about a file, so no line of code is to blame
        print(f"Warning: {message}", file=sys.stderr)
    else:
        _to_stderr(message, category, *where, **more)


class Chapter:
    """Read a chapter's parameters in place, and glue each under its own name.

    Args:
        name: The notebook's name, without its suffix.
        namespace: The notebook's `globals()`.
        rules: A rule for each parameter, such as `N=integer(2)`.

    Attributes:
        numerics: As in `Origin`, for this chapter's figures.
    """

    numerics = Origin.numerics

    def __init__(self, name: str, namespace: dict[str, Any], /, **rules: Rule) -> None:
        for given in _injected(namespace):
            checks.choice("parameter", given, rules, kind=True)
        if get_ipython() is not None:
            warnings.showwarning = _show_warning
        self.name = name
        self.parameters = {key: _read(rule, key, namespace[key]) for key, rule in rules.items()}
        namespace.update(self.parameters)
        if rules.get("T") is USUAL["T"] and "widths" in rules:
            _require_steps(min(namespace["widths"]), namespace["T"])
        self._rules = rules
        self._further: dict[str, Any] = {}
        self._texts: dict[str, str] = {}
        for key, value in self.parameters.items():
            self._glue(key, {"text": numerals.setting(value)})

    def glue(
        self, name: str, value: Any, spec: str = "", *, rtol: float = 0.0, atol: float = 0.0
    ) -> None:
        """Make a number or a text available to the prose, through the role `glue:text`.

        `spec` is a format such as ".2f" or ".0%"; a float has three digits without one. The
        checks allow one unit of the last digit printed, or `rtol` or `atol` if that is more.
        """
        if name in self.parameters:
            raise ValueError(f"{name} is a parameter, and is glued already")
        self._glue(name, numerals.result(name, value, spec, rtol, atol))

    def _glue(self, name: str, result: dict[str, Any]) -> None:
        self._texts[name] = result["text"]
        _show(
            {HIDDEN + "text/plain": repr(result["text"])},
            {
                "scrapbook": {"name": name, "mime_prefix": HIDDEN},
                "mfsgd": {"kind": "number", "name": name, "results": [result]},
            },
        )

    def table(
        self,
        columns: Mapping[str, Iterable[Any]],
        specs: Mapping[str, str] | None = None,
        *,
        rtol: float = 0.0,
        atol: float = 0.0,
    ) -> None:
        """Show a table, given each column under its heading. Entries are treated as in `glue`."""
        specs = specs or {}
        results = [
            [{"text": heading}]
            + [numerals.result(heading, v, specs.get(heading, ""), rtol, atol) for v in values]
            for heading, values in columns.items()
        ]
        rows = [[_cell(r["text"]) for r in row] for row in zip(*results, strict=True)]
        worded = [all(re.search("[A-Za-z]", r["text"]) for r in column[1:]) for column in results]
        rows.insert(1, [":--" if words else "--:" for words in worded])
        _show(
            {"text/markdown": "\n".join(f"| {' | '.join(row)} |" for row in rows)},
            {"mfsgd": {"kind": "table", "name": "table", "results": sum(results, [])}},
        )

    def depends_on(self, **settings: Any) -> None:
        """Add to the origin of later figures what no parameter says, such as a file's checksum."""
        if taken := sorted(settings.keys() & self.parameters.keys()):
            raise ValueError(f"{taken[0]} is a parameter, on which the figures depend already")
        self._further |= Origin("", settings).settings

    @cached_property
    def _command(self) -> str:
        """The command that runs this chapter as it runs now, with what is not at its default."""
        changed = dict(self.parameters)
        for name, default in sources.defaults(self.name).items():
            with suppress(KeyError, ValueError, TypeError):
                if self._rules[name](name, default) == changed[name]:
                    del changed[name]
        return run_command(self.name, changed, self._rules)

    def figure(
        self,
        figure: Figure,
        name: str,
        *,
        caption: str,
        alt: str,
        tolerance: float = 0.005,
        origin: Origin | None = None,
        movable: str | None = None,
        title: str = "",
        bars: str | Mapping[str, str] = "",
        methods: Iterable[str] = (),
    ) -> None:
        """Show a figure, which the book labels `CHAPTER-name` and gives its files and citation.

        Args:
            figure: From `subplots`.
            name: Lower-case words joined by hyphens. Readers cite it, so it never changes.
            caption: MyST Markdown, which may hold maths and glued numbers.
            alt: What the figure shows, in plain text, for a reader who cannot see it.
            tolerance: How far the checks let a plotted number move, as a share of its axis.
            origin: What made the figure, if not the chapter's parameters. Its label is then `name`.
            movable: A fragment of HTML, which the site shows in place of the still image.
            title: A few words of plain text, for the figure's citation and its card in the gallery.
            bars: What the error bars and bands span, for the CSV. If they differ, a mapping from
                the start of a series's label, or from its kind, such as "band".
            methods: Keys in the book's bibliography, of work to be cited with the figure.
        """
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
            raise ValueError(f"a figure's name is lower-case words joined by hyphens, not {name!r}")
        if not isinstance(movable, str | None):
            raise TypeError(f"movable must be HTML, as text, not {movable!r:.80}")
        label = name
        if origin is None:
            label = f"{self.name}-{name}"
            added = {k: rule.neutral for k, rule in self._rules.items() if isinstance(rule, Added)}
            settings = {k: v for k, v in self.parameters.items() if (k, v) not in added.items()}
            origin = Origin(self._command, settings | self._further, numerics=self.numerics)
        made, told = describe(origin), bundle.notes(title, bars, methods)
        caption, alt = " ".join(caption.split()), " ".join(alt.split())
        if not caption or not alt:
            raise ValueError(f"figure {label} needs a caption and an alt text")
        try:
            image = bundle.page_image(figure, label, made)
            series = record.series(figure)
        except ValueError as error:
            raise ValueError(f"figure {label} cannot be drawn: {error}") from error
        about: dict[str, Any] = {"kind": "figure", "name": label, "caption": caption, "alt": alt}
        about |= told | {
            "origin": made,
            "tolerance": tolerance,
            "series": series,
            "words": record.words(figure),
        }
        _show(
            {"image/png": base64.b64encode(image).decode(), "text/plain": alt},
            {
                "image/png": {"width": round(100 * figure.get_figwidth())},
                "mfsgd": about | ({"movable": movable} if movable else {}),
            },
        )
        # Jupyter knows nothing of glue, so it gets the caption with its numbers filled in.
        shown = self._filled(caption, _plain)
        _show({"text/markdown": shown}, {"mfsgd": {"kind": "caption", "name": label}})
        if folder := os.environ.get(bundle.FOLDER):
            caption = self._filled(caption, str)
            told |= {"name": label, "caption": caption, "alt": alt, "origin": origin}
            bundle.write(figure, Path(folder), **told)

    def _filled(self, caption: str, escape: Callable[[str], str]) -> str:
        return re.sub(
            r"\{glue:text\}`(.+?)`", lambda m: escape(self._texts.get(m[1], m[1])), caption
        )


def _plain(text: str) -> str:
    """Keep Markdown from reading anything into a text, which may be a user's."""
    return re.sub(r"[\\`*_$<>&\[\]\n]", lambda m: f"&#{ord(m[0])};", text)


def _cell(text: str) -> str:
    """Keep a bar, as in |B|, from ending a table's cell."""
    parts = text.split("$")
    return "$".join(p.replace("|", r"\vert " if i % 2 else r"\|") for i, p in enumerate(parts))
