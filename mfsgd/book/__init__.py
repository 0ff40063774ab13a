"""What a chapter's author uses. The other modules here execute chapters and build the site."""

from mfsgd.book.chapter import Chapter, require_memory
from mfsgd.book.origin import Origin
from mfsgd.book.style import COLORS, MARKERS, THEORY, shades, subplots
from mfsgd.book.values import choice, flag, integer, list_of, number, optional, text

__all__ = [
    "COLORS",
    "MARKERS",
    "THEORY",
    "Chapter",
    "Origin",
    "choice",
    "flag",
    "integer",
    "list_of",
    "number",
    "optional",
    "require_memory",
    "shades",
    "subplots",
    "text",
]
