"""Build the book, or one chapter's page, in a scratch folder, and publish it if all went well."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import nbformat
import yaml
from nbformat import NotebookNode

from mfsgd.book import folder, sources
from mfsgd.book.execute import execute
from mfsgd.runs.files import write_atomically


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _serialised(notebook: NotebookNode) -> bytes:
    return (nbformat.writes(notebook) + "\n").encode()


def _compute(name: str, values: dict[str, Any], refresh: bool, counter: str = "") -> bytes:
    """Execute a chapter, and store its outputs if `refresh`."""
    _say(f"{counter}Running {name}")
    start = time.monotonic()
    notebook = sources.read(name)
    executed = _serialised(execute(notebook, values, name))
    _say(f"{' ' * len(counter)}{name} took {time.monotonic() - start:.0f} s")
    if refresh:
        if sources.read(name) != notebook:
            raise RuntimeError(f"{name} was edited while it ran, so its outputs were not stored")
        write_atomically(sources.path_of(name), executed)
    return executed


def _render(stage: Path) -> Path:
    """Run Jupyter Book on `stage`, with warnings as errors, and return the folder of pages."""
    _say("Building the pages")
    launch = [sys.executable, "-P", "-c", "from jupyter_book.cli.main import main; main()"]
    options = ["build", str(stage), "--warningiserror", "--keep-going", "--quiet"]
    done = subprocess.run(launch + options, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        log = re.sub(r"\x1b\[[\d;]*m", "", done.stderr).replace(f"{stage}/", "")
        # Jupyter Book follows the warnings with a traceback of its own, which adds nothing.
        cause = log.rpartition("Traceback (most recent call last)")[0].strip() or log
        raise RuntimeError(f"the pages could not be built:\n{cause}")
    return stage / "_build" / "html"


def _require_checkout(refresh: bool) -> None:
    if refresh and not sources.IN_CHECKOUT:
        raise ValueError("--refresh rewrites the chapters, so it needs a checkout of the project")


def build(out: Path, *, refresh: bool = False) -> Path:
    """Run every chapter, build the site in `out`/html, and return its first page."""
    _require_checkout(refresh)
    folder.require_usable(out / "html")
    names = sources.chapters()
    for name in names:
        sources.check(sources.read(name), {})
    with tempfile.TemporaryDirectory(prefix="mfsgd-") as scratch:
        stage = Path(scratch)
        for file in ("_config.yml", "_toc.yml"):
            shutil.copyfile(sources.ROOT / file, stage / file)
        for path in (sources.ROOT / "chapters").rglob("*.*"):
            relative = path.relative_to(sources.ROOT)
            if path.is_file() and not any(part.startswith(".") for part in relative.parts):
                (stage / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, stage / relative)
        for i, name in enumerate(names, start=1):
            executed = _compute(name, {}, refresh, f"[{i}/{len(names)}] ")
            (stage / "chapters" / f"{name}.ipynb").write_bytes(executed)
        folder.publish(_render(stage), out / "html")
    return out / "html" / "index.html"


def _titles() -> dict[str, str]:
    """Return the title of every page, under its name in chapters/."""
    listed = re.findall(r"chapters/([\w/-]+)", (sources.ROOT / "_toc.yml").read_text("utf-8"))
    titles = {}
    for page in listed:
        paths = [sources.ROOT / "chapters" / f"{page}{suffix}" for suffix in (".md", ".ipynb")]
        content = "".join(path.read_text("utf-8") for path in paths if path.exists())
        heading = re.search(r'^(?: *")?# (.+?)(?:\\n",|",?)?$', content, flags=re.MULTILINE)
        titles[page] = heading[1] if heading else page
    return titles


def _stage_alone(name: str, stage: Path) -> None:
    """Set up a book of one chapter and the references that it cites."""
    chapters = sources.ROOT / "chapters"
    for path in [chapters / "references.md", *chapters.glob("*.bib")]:
        shutil.copyfile(path, stage / path.name)
    config = yaml.safe_load((sources.ROOT / "_config.yml").read_text("utf-8"))
    absent = {page: title for page, title in _titles().items() if page not in (name, "references")}
    config["sphinx"]["config"]["mfsgd_absent_pages"] = absent
    config["bibtex_bibfiles"] = ["references.bib"]
    contents = {"format": "jb-book", "root": name, "chapters": [{"file": "references"}]}
    for file, content in (("_config.yml", config), ("_toc.yml", contents)):
        (stage / file).write_text(yaml.safe_dump(content), encoding="utf-8")


def run(name: str, given: dict[str, Any], out: Path, *, refresh: bool = False) -> list[Path]:
    """Run one chapter with the given values, and return its notebook and page in `out`/`name`."""
    _require_checkout(refresh)
    if refresh and given:
        raise ValueError("--refresh stores the outputs at the defaults, so it takes no parameters")
    values = sources.check(sources.read(name), given)
    folder.require_usable(out / name)
    executed = _compute(name, values, refresh)
    with tempfile.TemporaryDirectory(prefix="mfsgd-") as scratch:
        stage = Path(scratch)
        _stage_alone(name, stage)
        (stage / f"{name}.ipynb").write_bytes(executed)
        try:
            pages = _render(stage)
            (pages / f"{name}.ipynb").write_bytes(executed)
            folder.publish(pages, out / name)
        except (RuntimeError, OSError) as error:
            with tempfile.NamedTemporaryFile(prefix=name, suffix=".ipynb", delete=False) as kept:
                kept.write(executed)
            raise RuntimeError(f"{error}\nThe executed notebook is kept as {kept.name}") from None
    return [out / name / f"{name}{suffix}" for suffix in (".ipynb", ".html")]
