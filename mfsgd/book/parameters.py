"""What parameters a chapter takes, and whether given values will do."""

from pathlib import Path
from typing import Any

import yaml
from bs4 import UnicodeDammit
from nbformat import NotebookNode

from mfsgd import checks


def _tagged(notebook: NotebookNode, tag: str) -> str:
    return "\n".join(cell.source for cell in notebook.cells if tag in cell.metadata.get("tags", []))


def defaults(notebook: NotebookNode) -> dict[str, Any]:
    """Return the values in a chapter's parameters cell."""
    namespace: dict[str, Any] = {}
    exec(_tagged(notebook, "parameters"), {}, namespace)
    return namespace


def read_values(path: Path) -> dict[str, Any]:
    """Read a YAML or JSON file of parameters. Every value stays text, for its rule to parse."""
    try:
        with path.open("rb") as file:
            data = file.read(1_000_001)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > 1_000_000:
        raise ValueError(f"{path} is over 1 MB, too large for a file of parameters")
    try:
        content = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        if content.lstrip().startswith("{"):
            content = content.replace("\t", " ")  # JSON may be indented by tabs, and YAML not
        values = yaml.load(content, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{path} is neither YAML nor JSON: {error}") from None
    if not isinstance(values, dict | None):
        raise ValueError(f"{path} must map names to values, as in `N: 800`")
    return values or {}


def check(notebook: NotebookNode, given: dict[str, Any]) -> Any:
    """Run a chapter's cells tagged `check` on the given values, and return its `Chapter`.

    The values go into the cells' namespace, never into their code.
    """
    from matplotlib import rc_context

    try:
        names = defaults(notebook)
        for name in given:
            checks.choice("parameter", name, names, kind=True)
        namespace = names | given
        with rc_context():
            exec(_tagged(notebook, "check"), namespace)
    except (MemoryError, OverflowError) as error:
        raise ValueError(f"{', '.join(given)}: too large to run ({error})") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ValueError(str(error)) from None
    except (SyntaxError, NameError, ImportError) as error:
        raise ValueError(f"the cells `parameters` and `check` must run alone: {error}") from None
    parsed = getattr(namespace.get("chapter"), "parameters", None)
    if parsed is None or set(parsed) != set(names):
        raise ValueError(
            "a cell tagged `check` must set `chapter = book.Chapter(...)`, with a rule for each "
            f"name in the cell tagged `parameters` ({', '.join(names) or 'none'}) and no other"
        )
    return namespace["chapter"]
