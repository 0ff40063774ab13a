import gzip
import hashlib
import io
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from mfsgd import mnist
from mfsgd.mnist import data, formats
from mfsgd.mnist.sample import make


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def npz(digits, **changes):
    buffer = io.BytesIO()
    np.savez(buffer, **dict(zip(formats.NPZ_KEYS, vars(digits).values(), strict=True)) | changes)
    return buffer.getvalue()


def write_idx(folder, digits, spell=str, pack=bytes):
    files = [folder / spell(name) for name in formats.IDX_NAMES]
    for file, array in zip(files, vars(digits).values(), strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pack(idx(array)))
    return files


def assert_same(found, expected):
    for name, array in vars(expected).items():
        np.testing.assert_array_equal(getattr(found, name), array, strict=True)


def test_the_sample_is_balanced_and_its_test_digits_are_held_out():
    sample = mnist.load()
    assert list(np.bincount(sample.train_labels)) == [400] * 10
    assert list(np.bincount(sample.test_labels)) == [100] * 10
    assert len({x.tobytes() for x in (*sample.train_images, *sample.test_images)}) == 5000
    assert "CC BY-SA 3.0" in data.SAMPLE.with_name("CREDIT.txt").read_text()


def test_the_script_keeps_each_label_with_its_image():
    sample = mnist.load()
    images, labels = make.balanced(sample.train_images, sample.train_labels, 7)
    label_of = {
        x.tobytes(): y for x, y in zip(sample.train_images, sample.train_labels, strict=True)
    }
    assert list(np.bincount(labels)) == [7] * 10
    assert [label_of[x.tobytes()] for x in images] == list(labels)


SPELLINGS = {
    "plain": (str, bytes),
    "gzipped": ("{}.gz".format, gzip.compress),
    "unzipped by a browser": ("{}.gz".format, bytes),
    "gzipped without a suffix": (str, gzip.compress),
    "dotted": (lambda name: name.replace("-idx", ".idx"), bytes),
    "underscores": (lambda name: name.replace("-", "_").replace("t10k", "test"), bytes),
    "capitals": (lambda name: name.upper() + ".GZ", gzip.compress),
    "torchvision": ("MNIST/raw/{}".format, bytes),
    "a folder for each": ("{0}/{0}".format, bytes),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_idx_files_are_read_as_people_keep_them(spelling, small_set, tmp_path):
    write_idx(tmp_path / "my données", small_set, *SPELLINGS[spelling])
    assert_same(mnist.load("full", tmp_path / "my données"), small_set)


def test_one_idx_file_stands_for_its_folder(small_set, tmp_path):
    assert_same(mnist.load("full", write_idx(tmp_path, small_set)[1]), small_set)


def test_npz_is_read_by_name_or_from_its_folder(small_set, tmp_path):
    flat = small_set.train_images.reshape(-1, 784).astype(int)
    (tmp_path / "mnist.npz").write_bytes(npz(small_set))
    (tmp_path / "flat.npz").write_bytes(npz(small_set, x_train=flat))
    for place in (tmp_path, tmp_path / "mnist.npz", str(tmp_path / "flat.npz")):
        assert_same(mnist.load("full", place), small_set)


def test_the_variable_serves_the_full_set_alone_and_path_overrides_it(
    small_set, tmp_path, monkeypatch
):
    write_idx(tmp_path, small_set)
    monkeypatch.setenv("MFSGD_MNIST_DIR", str(tmp_path))
    assert_same(mnist.load("full"), small_set)
    assert len(mnist.load("sample").train_labels) == 4000
    monkeypatch.setenv("MFSGD_MNIST_DIR", str(tmp_path / "gone"))
    assert_same(mnist.load("full", tmp_path), small_set)
    with pytest.raises(ValueError, match="MFSGD_MNIST_DIR names .*gone: it does not exist"):
        mnist.load("full")


def test_one_data_set_never_passes_for_another(small_set, tmp_path):
    with pytest.raises(ValueError, match="not the full MNIST set: its 4,000 training"):
        mnist.load("full", data.SAMPLE)
    with pytest.raises(ValueError, match="needs dataset='full'"):
        mnist.load("sample", tmp_path)
    with pytest.raises(ValueError, match="Did you mean 'full'"):
        mnist.load("Full")
    with pytest.raises(ValueError, match="lacks train-images-idx3-ubyte"):
        mnist.load("full", tmp_path)


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda raw: raw[:-1], "cut off"),
        (lambda raw: raw + b"\0", "too long"),
        (lambda raw: raw[:9], "cannot be read"),
        (lambda raw: b"", "does not start like"),
        (lambda raw: b"<html>Not found</html>", "does not start like"),
        (lambda raw: gzip.compress(raw)[:-20], "cannot be read"),
        (lambda raw: raw[:4] + b"\x7f" + raw[5:], "over the limit"),
        (lambda raw: raw[:-1] + b"\1", "checksum"),
        (lambda raw: idx(np.zeros((59, 28, 28), np.uint8)), "shape"),
    ],
)
def test_a_damaged_idx_file_is_refused(damage, message, small_set, tmp_path):
    file = write_idx(tmp_path, small_set)[0]
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match=message):
        mnist.load("full", tmp_path)


def test_a_wrong_npz_file_is_refused(small_set, tmp_path):
    empty = io.BytesIO()
    np.savez(empty, images=small_set.train_images)
    for content, message in [
        (npz(small_set)[:-100], "not a whole npz"),
        (empty.getvalue(), "no array x_train"),
        (npz(small_set, x_train=small_set.train_images / 255), "integers from 0 to 255"),
        (npz(small_set, y_test=np.array([{}])), "cannot be read"),
    ]:
        (tmp_path / "mnist.npz").write_bytes(content)
        with pytest.raises(ValueError, match=message):
            mnist.load("full", tmp_path)


def test_a_store_knows_its_data_but_not_where_they_lay(small_set, tmp_path):
    write_idx(tmp_path / "idx", small_set)
    (tmp_path / "mnist.npz").write_bytes(npz(small_set))
    call = {"N": 5, "steps": 3, "workers": 1, "store": tmp_path / "runs.nc", "progress": False}
    first = mnist.simulate(dataset="full", path=tmp_path / "idx", **call)
    assert first.attrs["dataset_sha256"] == data.checksum(small_set)
    more = mnist.simulate(dataset="full", path=tmp_path / "mnist.npz", replicas=2, **call)
    assert more["mean_weight"][0] == first["mean_weight"][0]
    with pytest.raises(ValueError, match="dataset"):
        mnist.simulate(dataset="sample", **call)


@pytest.fixture
def server(small_set, monkeypatch):
    """Serve the small set on loopback. A test may change what is sent, and the status."""
    whole = npz(small_set)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(whole)))
            self.end_headers()
            self.wfile.write(self.server.alter(whole))

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.status, httpd.alter = 0, 200, bytes
        thread = threading.Thread(target=httpd.serve_forever, args=(0.01,))
        thread.start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(data, "URL", f"http://127.0.0.1:{httpd.server_port}/mnist.npz")
        monkeypatch.setattr(data, "URL_SHA256", hashlib.sha256(whole).hexdigest())
        yield httpd
        httpd.shutdown()
        thread.join()


def test_the_download_happens_once_unless_the_cache_is_damaged(server, small_set, tmp_path):
    for _ in range(2):
        assert_same(mnist.load("full"), small_set)
    assert server.requests == 1
    (tmp_path / "cache" / "mnist.npz").write_bytes(b"damaged")
    assert_same(mnist.load("full"), small_set)
    assert server.requests == 2


def test_a_cut_off_cache_is_not_at_hand_and_starts_no_download(server, tmp_path):
    mnist.load("full")
    data.require_at_hand()
    cached = tmp_path / "cache" / "mnist.npz"
    cached.write_bytes(cached.read_bytes()[:1000])
    with pytest.raises(ValueError, match="mnist.npz is damaged.*MFSGD_MNIST_DIR"):
        data.require_at_hand()
    assert server.requests == 1


@pytest.mark.parametrize(
    "status, alter",
    [(200, lambda raw: raw[:1000]), (200, lambda raw: raw[::-1]), (404, bytes)],
    ids=["cut off", "corrupt", "not found"],
)
def test_a_bad_download_is_reported_and_leaves_nothing(status, alter, server, small_set, tmp_path):
    server.status, server.alter = status, alter
    with pytest.raises(ConnectionError, match="could not be downloaded.*MFSGD_MNIST_DIR"):
        mnist.load("full")
    assert not list((tmp_path / "cache").glob("*"))
    server.status, server.alter = 200, bytes
    assert_same(mnist.load("full"), small_set)


def test_a_wrong_folder_does_not_fall_back_on_the_download(server, tmp_path):
    with pytest.raises(ValueError, match="lacks"):
        mnist.load("full", tmp_path)
    assert server.requests == 0
