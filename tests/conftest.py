import pytest
from hypothesis import settings
from nbformat.v4 import new_output

from mfsgd import book

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def recording():
    """A `Chapter` that keeps, in `outputs`, what a notebook would hold."""

    class Recording(book.Chapter):
        def __init__(self, *arguments, **rules):
            self.outputs = []
            super().__init__(*arguments, **rules)

        def _show(self, data, metadata):
            self.outputs.append(new_output("display_data", data, metadata=metadata))

    return Recording
