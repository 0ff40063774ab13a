"""The folded panel beneath a figure: its files, its settings, its command and its citation."""

from collections.abc import Mapping
from html import escape
from typing import Any

from mfsgd.book import citation
from mfsgd.book.origin import spelled

DOWNLOADS = {"pdf": "PDF", "svg": "SVG", "png": "PNG", "csv": "Numbers (CSV)"}
DOWNLOADS |= {"json": "Description (JSON)", "bib": "BibTeX"}


def _code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def _to_copy(text: str) -> str:
    """Return a block of the kind to which sphinx-copybutton gives a button."""
    return f'<div class="highlight"><pre>{escape(text.strip())}</pre></div>'


def _link(address: str, words: str, attributes: str = "") -> str:
    return f'<a href="{escape(address)}"{attributes}>{escape(words)}</a>'


def _downloads(files: Mapping[str, str]) -> str:
    links = [_link(files[k], words, " download") for k, words in DOWNLOADS.items() if k in files]
    row = f'<p class="mfsgd-downloads">{" ".join(links)}</p>'
    if "pdf" not in files:
        row += "<p>The other files are not stored. The command below writes them.</p>"
    return row


def _settings(origin: Mapping[str, Any]) -> str:
    items = "".join(
        f"<li>{_code(name)} = {escape(spelled(value))}</li>" for name, value in origin["settings"]
    )
    return f'<ul class="mfsgd-settings">{items}</ul>' if items else "None"


def html(record: Mapping[str, Any], chapter: str | None, files: Mapping[str, str]) -> str:
    """Return the panel of a figure in a `chapter` of the book or, with None, of a rerun.

    `files` gives, under its suffix, the address of each file that there is to download.
    """
    name, origin = record["name"], record["origin"]
    own, *others = citation.entries(record, chapter).split("\n\n")
    identity = f"<p>{escape(record['title'])}</p>" if "title" in record else ""
    identity += f"<p>{_link('#' + citation.anchor(name), name)}, "
    identity += f"with fingerprint {_code(origin['fingerprint'])}.</p>"
    if chapter is None:
        identity += "<p>This is a rerun, and not the book's figure.</p>"
    elif address := citation.address(name, chapter):
        identity += f"<p>{_link(address, address)}</p>"
    numerics = ", ".join(f"{part} {number}" for part, number in sorted(origin["numerics"].items()))
    made = escape(f"mfsgd {origin['version']} (numerics versions: {numerics}).")
    if chapter and (source := citation.source_address(chapter)):
        made += f" {_link(source, 'The notebook')} holds the code."
    rows = {
        "Figure": identity,
        "Download": _downloads(files),
        "Settings": _settings(origin),
        "Made with": f"<p>{made}</p>",
        "Remake": _to_copy(origin["command"]),
        "Cite it": _to_copy(own),
        "and its sources": _to_copy("\n\n".join(others)),
    }
    listed = "".join(f"<dt>{heading}</dt><dd>{content}</dd>" for heading, content in rows.items())
    rerun = "" if chapter else " (a rerun)"
    # MathJax must leave a reader's text alone.
    return (
        '<details class="mfsgd-panel tex2jax_ignore mathjax_ignore">'
        f"<summary>Download, remake or cite {_code(name)}{rerun}</summary>"
        f"<dl>{listed}</dl></details>"
    )
