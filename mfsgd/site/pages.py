"""A Sphinx extension: what every page says of its origin."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

STORED = "This page was built from stored outputs"


def _notice(app: Sphinx, document: nodes.document) -> None:
    """Say under a chapter's title that it was not run, and how to run it."""
    section, page = document.next_node(nodes.section), app.env.docname
    if app.config.mfsgd_stored and section and str(app.env.doc2path(page)).endswith(".ipynb"):
        line = nodes.paragraph("", f"{STORED}. ", classes=["mfsgd-stored", "mfsgd-screen"])
        line += nodes.literal("", f"mfsgd run {page.rpartition('/')[2]}")
        line += nodes.Text(" computes them again.")
        section.insert(1, line)


def _footer(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    if app.config.mfsgd_stored:
        context["theme_extra_footer"] = f"{context.get('theme_extra_footer', '')} {STORED}."


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_config_value("mfsgd_stored", True, "env")
    app.add_js_file("pages.js", loading_method="defer")
    app.connect("doctree-read", _notice)
    app.connect("html-page-context", _footer)
    return {"parallel_read_safe": True}
