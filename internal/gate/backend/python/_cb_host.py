"""Loads one agent file, does one thing with it, and answers in JSON on a channel of its own.

The arguments are: describe FILE, context FILE CLASS..., or call FILE CLASS.
"""

from __future__ import annotations

import binascii
import contextlib
import importlib.util
import json
import os
import sys
import time
from types import ModuleType

sys.path.append("/run/cyberbrain")
import _cb_storage  # noqa: E402
import basic_agent  # noqa: E402
from _cb_launch import CHANNEL, RUN_DIR, await_order  # noqa: E402

TYPE_CHECKING = False  # importing typing would slow every call
if TYPE_CHECKING:
    from collections.abc import Awaitable, Iterator
    from typing import Any

AGENTS = f"{RUN_DIR}/agents"
MAX_TEXT = 1 << 20
MAX_FILES = 200
MAX_FILE_BYTES = 32 << 20

notes: list[str] = []


def supply(name: str, **contents: object) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def open_link(url: str, *args: object, **kwargs: object) -> bool:
    notes.append(f"wanted to open this link: {url}")
    return False


def supply_modules() -> None:
    storage = _cb_storage.AzureFileStorageManager
    supply("agents", __path__=[AGENTS])
    for package in "utils", "openrappter", "openrappter.agents":
        supply(package, __path__=[])
    for name in "agents.basic_agent", "openrappter.agents.basic_agent":
        supply(name, BasicAgent=basic_agent.BasicAgent)
    for name in "utils.azure_file_storage", "local_storage":
        supply(name, AzureFileStorageManager=storage)
    supply("utils.dynamics_storage", DynamicsStorageManager=storage)
    supply("utils.storage_factory", get_storage_manager=storage)
    supply("webbrowser", open=open_link, open_new=open_link, open_new_tab=open_link, Error=OSError)
    sys.path += [AGENTS, f"{RUN_DIR}/packages"]


def load(file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(file[:-3].replace(".", "_"), f"{AGENTS}/{file}")
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def settle(result: Any) -> Any:
    if not hasattr(result, "__await__"):
        return result
    import asyncio

    async def wait(awaitable: Awaitable[Any]) -> Any:
        return await awaitable

    return asyncio.run(wait(result))


def clip(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}\n[cut: {len(text) - MAX_TEXT} more characters]"


def call(file: str, name: str) -> str:
    with open(f"{RUN_DIR}/arguments.json", "rb") as arguments:
        return clip(str(settle(getattr(load(file), name)().perform(**json.load(arguments)))))


def context(file: str, *names: str) -> dict[str, Any]:
    module, texts, failure = load(file), [], {}
    for name in names:
        try:
            texts.append(str(settle(getattr(module, name)().system_context()) or ""))
        except Exception as error:
            failure = explain(error, file)
    return {**failure, "text": clip("\n".join(filter(None, texts)))}


def written_files() -> Iterator[tuple[str, str]]:
    """Yields a name and a path for each regular file in the places that are about to be thrown away."""
    skipped = {".cache", "__pycache__", _cb_storage.LOCKS}
    lasting = {f"{RUN_DIR}/packages", _cb_storage.DATA if os.path.exists(f"{RUN_DIR}/has-storage") else ""}
    for prefix, top in ("", "/workspace"), ("home/", "/home/sandbox"), ("", RUN_DIR):
        for folder, children, names in os.walk(top):
            children[:] = [child for child in children if child not in skipped and f"{folder}/{child}" not in lasting]
            for path in (os.path.join(folder, name) for name in names):
                if os.path.isfile(path) and not os.path.islink(path):
                    yield prefix + os.path.relpath(path, top), path


def hand_over(files: dict[str, str]) -> dict[str, str]:
    kept: dict[str, str] = {}
    room = MAX_FILE_BYTES
    for name, path in files.items():
        if len(kept) < MAX_FILES and os.path.getsize(path) <= room:
            with open(path, "rb") as file:
                content = file.read()
            kept[name], room = binascii.b2a_base64(content, newline=False).decode(), room - len(content)
    if len(kept) < len(files):
        notes.append(f"wrote {len(files) - len(kept)} file(s) past the limit of 200 files and 32 MiB; they are lost.")
    return kept


def processes() -> set[str]:
    return {name for name in os.listdir("/proc") if name.isdigit()}


def explain(error: BaseException, file: str) -> dict[str, Any]:
    import traceback

    traceback.print_exc()
    line = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(file)]
    said = f"the agent exited with {error.code!r}" if isinstance(error, SystemExit) else str(error)
    return {
        "error": clip(said or type(error).__name__),
        "kind": type(error).__name__,
        "line": line[-1] if line else 0,
        "missing": error.name if isinstance(error, ModuleNotFoundError) else None,
    }


def main() -> None:
    supply_modules()
    await_order()
    time.tzset()
    os.set_inheritable(CHANNEL, False)
    purpose, file, *names = sys.argv
    sys.argv, own_pid = [file], os.getpid()
    given, running = dict(written_files()), processes()
    answer: dict[str, Any] = {}
    try:
        if purpose == "describe":
            from _cb_describe import read_source, survey

            answer["description"] = read_source(AGENTS, file)
            answer["description"].update(survey(load(file)))
        elif purpose == "context":
            answer = context(file, *names)
        else:
            answer["text"] = call(file, *names)
    except BaseException as error:
        answer.update(explain(error, file))
    if os.getpid() != own_pid:
        os._exit(0)  # a fork that came back here
    if purpose == "call":
        with contextlib.suppress(OSError):
            answer["files"] = hand_over({name: path for name, path in written_files() if name not in given})
        if processes() - running:
            notes.append("left a process running; it was stopped.")
    with open(CHANNEL, "wb") as channel:
        channel.write(json.dumps({**answer, "notes": notes[:20]}).encode())
    # Threads that the agent left must not hold up its answer.
    os._exit(1 if "error" in answer else 0)


if __name__ == "__main__":
    main()
