import shutil

import pytest

from mfsgd.site import folder


def make(root, **files):
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        (root / name).write_text(content)
    return root


def contents(root):
    return {path.name: path.read_text() for path in root.iterdir() if path.name != folder.MANIFEST}


@pytest.fixture
def out(tmp_path):
    folder.publish(make(tmp_path / "first", page="old", stale="old"), tmp_path / "out")
    return make(tmp_path / "out", notes="mine")


def test_only_our_own_files_are_replaced_or_removed(tmp_path, out):
    folder.publish(make(tmp_path / "second", page="new"), out)
    assert not list(tmp_path.glob("out-*"))
    assert contents(out) == {"page": "new", "notes": "mine"}


def test_a_users_file_is_not_overwritten(tmp_path, out):
    with pytest.raises(RuntimeError, match="notes is in the way"):
        folder.publish(make(tmp_path / "second", page="new", notes="ours"), out)
    assert contents(out) == {"page": "old", "stale": "old", "notes": "mine"}


def test_an_edited_file_is_kept(tmp_path, out):
    make(out, page="edited")
    folder.publish(make(tmp_path / "second", page="new"), out)
    assert contents(out) == {"page": "new", "notes": "mine"}
    assert contents(tmp_path / "out-earlier-1") == {"page": "edited", "stale": "old"}


def test_other_results_are_kept_and_the_same_ones_are_not(tmp_path, out):
    for result in ("new", "new", "newer"):
        folder.publish(make(tmp_path / "second", page=result), out, results=("page",))
    kept = sorted(tmp_path.glob("out-earlier-*"))
    assert [contents(each)["page"] for each in [*kept, out]] == ["old", "new", "newer"]


def test_files_that_are_listed_without_a_hash_are_kept(tmp_path, out):
    (out / folder.MANIFEST).write_text("page\nstale")
    folder.publish(make(tmp_path / "second", page="new"), out)
    assert contents(tmp_path / "out-earlier-1") == {"page": "old", "stale": "old"}


def test_a_full_disk_leaves_the_earlier_output(tmp_path, out, monkeypatch):
    copy, copied = shutil.copyfile, []

    def fill_up(source, target):
        if copied:
            raise OSError("No space left on device")
        copied.append(copy(source, target))

    monkeypatch.setattr(shutil, "copyfile", fill_up)
    with pytest.raises(OSError, match="No space"):
        folder.publish(make(tmp_path / "second", page="new", stale="new"), out)
    assert contents(out) == {"page": "old", "stale": "old", "notes": "mine"}
