"""Find and read MNIST's files: four in the IDX format, gzipped or not, or one npz from Keras."""

import gzip
import math
import re
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from mfsgd.mnist.network import Bytes

MAX_BYTES = 64_000_000  # of one array, unpacked; MNIST's largest has 47 MB

NPZ_KEYS = ("x_train", "y_train", "x_test", "y_test")
IDX_NAMES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_DAMAGE = (OSError, EOFError, ValueError, struct.error, zipfile.BadZipFile, zlib.error)


def read(place: Path) -> list[Bytes]:
    """Return the training images and labels, then the test images and labels.

    `place` is an npz file, one of the four IDX files, or a folder that holds either kind.
    """
    files = _find(place)
    arrays: list[Bytes] = []
    for file in files:
        try:
            arrays += _read_npz(file) if len(files) == 1 else [_read_idx(file)]
        except _DAMAGE as error:
            raise ValueError(f"{file} cannot be read as MNIST: {error}") from error
    for images, labels in (arrays[:2], arrays[2:]):
        if labels.ndim != 1 or images.shape not in [(len(labels), 28, 28), (len(labels), 784)]:
            raise ValueError(
                f"{place} has images of shape {images.shape} and labels of shape {labels.shape}, "
                "not n images of 28 × 28 pixels and n labels"
            )
    return [array if array.ndim == 1 else array.reshape(-1, 28, 28) for array in arrays]


def _idx_name(path: Path) -> str:
    """Return the standard spelling of a name such as Train_Images.idx3-ubyte.gz."""
    name = re.sub(r"[._]", "-", path.name.lower().removesuffix(".gz"))
    return name.replace("test-", "t10k-")


def _files_in(folder: Path, depth: int = 2) -> list[Path]:
    """List `folder`, then the subfolders that Keras, torchvision and Kaggle make."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise ValueError(f"{folder} cannot be listed: {error.strerror}") from error
    files = [entry for entry in entries if entry.is_file()]
    for entry in entries if depth else []:
        if _idx_name(entry) in (*IDX_NAMES, "mnist", "raw", "datasets") and entry.is_dir():
            files += _files_in(entry, depth - 1)
    return files


def _find(place: Path) -> list[Path]:
    if not place.is_dir() and _idx_name(place) not in IDX_NAMES:
        return [place]
    folder = place if place.is_dir() else place.parent
    files = _files_in(folder) if place.is_dir() else [place, *_files_in(folder)]
    idx = {_idx_name(file): file for file in reversed(files)}
    missing = [name for name in IDX_NAMES if name not in idx]
    if not missing:
        return [idx[name] for name in IDX_NAMES]
    for file in files if place.is_dir() else []:
        if file.name.lower() == "mnist.npz":
            return [file]
    raise ValueError(f"{folder} lacks {', '.join(missing)} (gzipped or not), or else mnist.npz")


def _read_idx(file: Path) -> Bytes:
    with file.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"  # browsers unzip a file and keep its name
    with (gzip.open if zipped else open)(file, "rb") as stream:
        magic = stream.read(4)
        if magic not in (b"\0\0\x08\x01", b"\0\0\x08\x03"):
            raise ValueError("it does not start like an IDX file of images or labels")
        shape = struct.unpack(f">{magic[3]}I", stream.read(4 * magic[3]))
        size = math.prod(shape)
        _limit(size)
        body = stream.read(size + 1)
    if len(body) != size:
        fault = "cut off" if len(body) < size else "too long"
        raise ValueError(f"it is {fault}: its header announces {size:,} bytes of data")
    return np.frombuffer(body, np.uint8).reshape(shape)


def _read_npz(file: Path) -> list[Bytes]:
    if not zipfile.is_zipfile(file):
        raise ValueError(f"it is not a whole npz file, nor named like {IDX_NAMES[0]}")
    arrays = []
    with zipfile.ZipFile(file) as archive:
        for key in NPZ_KEYS:
            if f"{key}.npy" not in archive.namelist():
                raise ValueError(f"it has no array {key}")
            _limit(archive.getinfo(f"{key}.npy").file_size)
            with archive.open(f"{key}.npy") as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
            if array.dtype.kind not in "iu" or np.any((array < 0) | (array > 255)):
                raise ValueError(f"{key} must hold integers from 0 to 255")
            arrays.append(np.ascontiguousarray(array, np.uint8))
    return arrays


def _limit(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"an array of {size:,} bytes is over the limit of {MAX_BYTES:,}")
