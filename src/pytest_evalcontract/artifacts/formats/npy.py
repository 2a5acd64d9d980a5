"""NumPy's .npy and .npz, read in pieces: `numpy.load` reads a member whole, and a memory map fills up as it is read."""

import itertools
import math
import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.distances import Array

from .contents import Box, Contents, Variable, grown, refuse_pickle

_RUN_BYTES = 8192


def read_npy(path: Path, stack: ExitStack) -> Contents:
    contents = Contents()
    _add(contents, "", _Stored(stack.enter_context(path.open("rb")), stack), path.stat().st_size)
    return contents


def read_npz(path: Path, stack: ExitStack) -> Contents:
    if not zipfile.is_zipfile(path):
        raise EvidenceError("it is truncated or damaged: the list of members at its end is missing")
    archive = stack.enter_context(zipfile.ZipFile(path))
    contents = Contents()
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        if name == member.filename or name in contents.variables:
            contents.unreadable.append(f"its member `{member.filename}` is not an array, or is there twice")
        else:
            _add(contents, name, _Stored(stack.enter_context(archive.open(member)), stack), member.file_size)
    return contents


def _add(contents: Contents, name: str, stored: "_Stored", size: int) -> None:
    shape, dtype, what = stored.shape, stored.dtype, f"`{name}`" if name else "its array"
    if dtype.hasobject:
        stored.file.seek(size - 1)
        if stored.file.read(1) != b".":  # the last byte of every pickle
            raise EvidenceError(f"it is truncated: {what} breaks off")
    elif size != (needed := stored.start + math.prod(shape) * dtype.itemsize):
        if size < needed:
            raise EvidenceError(f"it is truncated: {what} needs {needed:,} bytes, and there are {size:,}")
        contents.unreadable.append(f"{size - needed:,} bytes follow {what}; save several arrays as .npz")
    grain = grown([1] * len(shape), shape, _RUN_BYTES // max(dtype.itemsize, 1), fortran=stored.fortran)
    read = refuse_pickle if dtype.hasobject else stored.read
    contents.add(name, Variable(shape, dtype.itemsize, read, grain, stored.fortran))
    contents.attributes[f"{name}:dtype" if name else "dtype"] = lambda: str(dtype)
    if name and len(shape) == 1:
        contents.add_dimension(name, shape[0])
    if name and not shape:  # the only way to put metadata in an .npz
        contents.attributes[name] = lambda: read(())


class _Stored:
    def __init__(self, file: IO[bytes], stack: ExitStack) -> None:
        self.file, self._stack = file, stack
        try:
            version = np.lib.format.read_magic(file)
            header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
            self.shape, self.fortran, self.dtype = header(file)
        except ValueError as error:
            raise EvidenceError(f"an array's header is truncated or damaged ({error})") from None
        self.start = file.tell()

    def read(self, box: Box) -> Array:
        shape, box = (self.shape[::-1], box[::-1]) if self.fortran else (self.shape, box)
        block = np.empty([part.stop - part.start for part in box], self.dtype)
        # The last axis that the box does not span, with those after it, lies in one run of bytes.
        cut = max((axis for axis, size in enumerate(shape) if block.shape[axis] < size), default=0)
        strides = [math.prod(shape[axis + 1 :]) * self.dtype.itemsize for axis in range(len(shape))]
        first = self.start + sum(part.start * stride for part, stride in zip(box, strides, strict=True))
        steps = itertools.product(*(range(0, block.shape[axis] * strides[axis], strides[axis]) for axis in range(cut)))
        runs = block.reshape(-1).view(np.uint8).reshape(math.prod(block.shape[:cut]), -1)
        for step, run in zip(steps, runs, strict=True):
            self._seek(first + sum(step))
            if self.file.readinto(run) != run.size:  # type: ignore[attr-defined]
                raise EvidenceError("it is truncated")
        return block.T if self.fortran else block

    def _seek(self, offset: int) -> None:
        if offset == self.file.tell():
            return
        if isinstance(self.file, zipfile.ZipExtFile):  # each step back would decompress it again from its start
            unpacked = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self.file.seek(0)
            shutil.copyfileobj(self.file, unpacked)
            self.file = unpacked
        self.file.seek(offset)
