"""Tables in CSV and TSV files, as people save them."""

from mfsgd.tables.advice import TableWarning, for_command_line

__all__ = ["TableWarning", "for_command_line"]
