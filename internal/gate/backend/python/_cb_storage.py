"""The storage that agents know as AzureFileStorageManager: files under .brainstem_data.

Its locks are the kernel's, so they hold between calls in different sandboxes.
"""

from __future__ import annotations

import _thread
import contextlib
import fcntl
import json
import os
import re

TYPE_CHECKING = False  # importing typing would slow every call
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

DATA = "/run/cyberbrain/.brainstem_data"
LOCKS = ".locks"
BAD_GUID = r'[\x00-\x1f\x7f<>:"/\\|?*]|[. ]\Z|(?i:^(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.|\Z))'

_held: set[tuple[int, str]] = set()
# For each document, the values that this call has read or written, each with its text then.
_seen: dict[str, list[tuple[Any, str]]] = {}


class Entry(str):
    """A name in a listing. Agents written for Azure ask it for .name."""

    @property
    def name(self) -> str:
        return str(self)


def _sha256(data: bytes) -> str:
    import hashlib  # slow to load, and most calls never write

    return hashlib.sha256(data).hexdigest()


def _make_folder(path: str) -> None:
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path, 0o700)


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
    holder = (_thread.get_ident(), path)
    if holder in _held:
        yield
        return
    _make_folder(f"{DATA}/{LOCKS}")
    name = _sha256(os.fsencode(path))[:32]
    lock = os.open(f"{DATA}/{LOCKS}/{name}", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _held.add(holder)
        yield
    finally:
        _held.discard(holder)
        os.close(lock)


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


def _write(path: str, content: bytes) -> None:
    _make_folder(os.path.dirname(path))
    temp = f"{DATA}/{LOCKS}/{os.urandom(8).hex()}.new"
    try:
        with open(os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temp, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temp)
        raise


def _load(path: str) -> Any:
    content = _read(path)
    return {} if content is None or not content.strip() else json.loads(content)


def _encode(data: Any) -> str:
    return json.dumps(data, indent=2, default=str)


def _merge(base: Any, ours: Any, theirs: Any) -> Any:
    """Applies what we changed since base to what another call has written meanwhile."""
    if ours == base:
        return theirs
    if isinstance(ours, list) and isinstance(theirs, list):
        base = base if isinstance(base, list) else []
        if ours[: len(base)] == base:
            return theirs + ours[len(base) :]
        added = [item for item in theirs if item not in base]
        return added + ours if theirs[: len(added)] == added and base else ours + added
    if not all(isinstance(side, dict) for side in (base, ours, theirs)):
        return ours
    merged = {key: value for key, value in theirs.items() if key in ours or key not in base}
    for key, value in ours.items():
        if key in theirs:
            merged[key] = _merge(
                base.get(key, type(value)() if isinstance(value, (dict, list)) else None), value, theirs[key]
            )
        elif key not in base or base[key] != value:
            merged[key] = value
    return merged


class AzureFileStorageManager:
    DEFAULT_MARKER_GUID = "c0p110t0-aaaa-bbbb-cccc-123456789abc"

    def __init__(self, share_name: str | None = None, **kwargs: Any) -> None:
        self.share_name = share_name
        share = (share_name or "").strip().lower()
        self.storage_root = f"{DATA}/shares/{_sha256(share.encode())}" if share else DATA
        self.shared_memory_path = "shared_memories"
        self.default_file_name = "memory.json"
        self.current_guid: str | None = None
        self.current_memory_path = self.shared_memory_path

    def set_memory_context(self, user_guid: str | None = None) -> bool:
        if user_guid is None or user_guid in ("", self.DEFAULT_MARKER_GUID):
            self.current_guid, self.current_memory_path = None, self.shared_memory_path
            return True
        if not isinstance(user_guid, str) or re.search(BAD_GUID, user_guid):
            raise ValueError("user_guid must be a string that can name a folder")
        self.current_guid, self.current_memory_path = user_guid, f"memory/{user_guid}"
        return True

    def _path(self, *parts: str | None) -> str:
        root = os.path.realpath(self.storage_root)
        path = os.path.realpath(os.path.join(root, *(part for part in parts if part)))
        if os.path.commonpath([root, path]) != root or os.path.commonpath([DATA, path]) != DATA:
            raise ValueError("that path leaves the storage folder")
        return path

    def _document(self, file_path: str | None) -> str:
        name = "user_memory.json" if self.current_guid else self.default_file_name
        return self._path(file_path) if file_path else self._path(self.current_memory_path, name)

    def read_json(self, file_path: str | None = None) -> Any:
        path = self._document(file_path)
        try:
            data = _load(path)
        except ValueError:
            return {}
        _seen.setdefault(path, []).append((data, json.dumps(data)))
        return data

    def write_json(self, data: Any, file_path: str | None = None) -> bool:
        path, text = self._document(file_path), _encode(data)
        with _locked(path):
            merged = text
            try:
                now = _load(path)
            except ValueError:
                # It read as empty, and may be all the memories that someone has.
                os.replace(path, f"{path}.corrupt-{os.urandom(3).hex()}")
            else:
                # A read followed by a write must not drop what another call stored in between.
                if path in _seen and os.path.exists(path):
                    base = next((then for value, then in _seen[path][::-1] if value is data), _seen[path][-1][1])
                    if json.dumps(now) != base:
                        merged = _encode(_merge(json.loads(base), json.loads(text), now))
            _write(path, merged.encode())
            if path in _seen:
                _seen[path].append((data, json.dumps(json.loads(text))))
        return True

    def update_json(self, update_fn: Callable[[Any], Any], file_path: str | None = None) -> Any:
        path = self._document(file_path)
        with _locked(path):
            data = update_fn(_load(path))
            _write(path, _encode(data).encode())
            _seen.pop(path, None)
        return data

    # The methods below also take Azure's form, with a folder before the name.

    def read_file(self, file_path: str, file_name: str | None = None) -> str | bytes | None:
        content = _read(self._path(file_path, file_name))
        try:
            return None if content is None else content.decode()
        except UnicodeDecodeError:
            return content

    def write_file(self, file_path: str, content: str | bytes, azure_content: str | bytes | None = None) -> bool:
        path = self._path(file_path)
        if azure_content is not None:
            path, content = self._path(file_path, str(content)), azure_content
        with _locked(path):
            _write(path, content.encode() if isinstance(content, str) else content)
            _seen.pop(path, None)
        return True

    def list_files(self, directory: str = "") -> list[Entry]:
        path = self._path(directory)
        return [Entry(name) for name in sorted(os.listdir(path)) if name != LOCKS] if os.path.isdir(path) else []

    def delete_file(self, file_path: str, file_name: str | None = None) -> bool:
        path = self._path(file_path, file_name)
        with _locked(path):
            if not os.path.isfile(path):
                return False
            os.unlink(path)
            _seen.pop(path, None)
        return True

    def file_exists(self, file_path: str, file_name: str | None = None) -> bool:
        try:
            return os.path.exists(self._path(file_path, file_name))
        except ValueError:
            return False

    def ensure_directory_exists(self, directory: str) -> bool:
        _make_folder(self._path(directory))
        return True

    def generate_download_url(self, directory: str, filename: str | None = None, *args: Any, **kwargs: Any) -> str:
        """There is no URL, so this says where the file is in the Brainstem folder."""
        return os.path.relpath(self._path(directory, filename), os.path.dirname(DATA))
