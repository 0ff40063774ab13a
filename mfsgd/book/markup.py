"""Text for Markdown that knows nothing of the book: users' words, and the book's macros."""

import re

from mfsgd.book import config

ROLE = re.compile(r"\{([\w:-]+)\}`([^`]+)`")
_GROUP = r"\s*(?:\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|(\\[a-zA-Z]+|\w))"


def literal(text: str) -> str:
    """Keep Markdown, HTML and MathJax from reading anything into a text, such as a column name."""
    coded = re.sub(r"""[\\`*_$<>&\[\]{|~'"\n]""", lambda found: f"&#{ord(found[0])};", text)
    # Jupyter looks for maths in the finished HTML, but not across its elements.
    return re.sub("&#(36|92);", r"<span>\g<0></span>", coded)


def expand(text: str) -> str:
    """Write out the book's macros, each of which is `body` or `[body, arguments]`."""
    macros = config.read()["sphinx"]["config"]["mathjax3_config"]["tex"]["macros"]
    for name, macro in macros.items():
        body, count = (macro, 0) if isinstance(macro, str) else macro

        def written(use: re.Match[str], body: str = body) -> str:
            return re.sub(r"#(\d)", lambda n: use[2 * int(n[1]) - 1] or use[2 * int(n[1])], body)

        pattern, found = rf"(?<!\\)\\{name}(?![a-zA-Z]){_GROUP * count}", 1
        while found:
            text, found = re.subn(pattern, written, text)
    return text
