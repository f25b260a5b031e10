"""Reading text, and writing files whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlmln.errors import InputError, Place

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}. Check the path.", Place(str(path))) from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text. Save it as UTF-8.", Place(str(path))) from None


def check_output(path: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, an output that can't be written or that is one of the `inputs`."""
    target, place = Path(path), Place(str(path))
    if target.is_dir():
        raise InputError("is a folder. Name a file to write.", place)
    if not target.parent.is_dir():
        raise InputError("can't be written: its folder doesn't exist. Make the folder first.", place)
    files = [source for source in inputs if isinstance(source, str | os.PathLike) and os.path.isfile(source)]  # noqa: PTH113
    if target.exists() and any(target.samefile(source) for source in files):
        raise InputError("is also an input, and would be overwritten. Choose another output path.", place)


@contextmanager
def replacing(path: PathLike, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` only if the block ends without an error."""
    check_output(path, inputs)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".sqlmln-") as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"can't be written: {reason}. Choose another path.", Place(str(path))) from None


def write_text(path: PathLike, text: str, inputs: Iterable[object] = ()) -> None:
    """Write a UTF-8 file, whole or not at all."""
    with replacing(path, inputs) as draft:
        draft.write_text(text, encoding="utf-8")
