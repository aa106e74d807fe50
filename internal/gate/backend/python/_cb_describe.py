"""Says what an agent file holds, and what it seems to need. All of it is only a proposal."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import re
from types import ModuleType

TYPE_CHECKING = False  # importing typing would slow every call
if TYPE_CHECKING:
    from typing import Any

NETWORK = ("urllib", "urllib3", "requests", "httpx", "aiohttp", "http", "socket", "subprocess", "openai", "azure")
STORAGE = r"storage_factory|azure_file_storage|dynamics_storage|local_storage|\.brainstem_data"


def read_source(folder: str, main: str) -> dict[str, Any]:
    """Reads the file and its siblings without running them."""
    imports: set[str] = set()
    strings: list[str] = []
    reads_environment = reaches_in = False
    for name in sorted(os.listdir(folder)):
        try:
            with open(f"{folder}/{name}", "rb") as file:
                nodes = list(ast.walk(ast.parse(file.read(), name)))
        except SyntaxError:
            if name == main:
                raise
            continue  # it matters only if it is really imported
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Import):
                imports.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imports.update(f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings:
                strings.append(node.value)
            elif isinstance(node, ast.Attribute):
                reads_environment |= node.attr in ("environ", "getenv")
                reaches_in |= node.attr == "modules"
    text = "\n".join(strings)
    reads_environment |= bool(imports & {"os.environ", "os.getenv"})
    network = any(name.split(".")[0] in NETWORK and not name.startswith("urllib.parse") for name in imports)
    variables = [s for s in strings if reads_environment and re.fullmatch(r"[A-Z][A-Z0-9_]{1,127}", s)]
    return {
        "network": network,
        "urls": list(dict.fromkeys(re.findall(r"https?://[A-Za-z0-9.-]+(?::\d+)?", text) if network else [])),
        "variables": list(dict.fromkeys(variables)),
        "storage": bool(re.search(STORAGE, "\n".join([text, *imports]))),
        "reaches_in": reaches_in and bool({"brainstem", "call_copilot"} & set(strings)),
        "wants_login": ".copilot_token" in text or bool({"GITHUB_TOKEN", "GH_TOKEN"} & set(variables)),
    }


def jsonable(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))


def describe_class(name: str, cls: type) -> dict[str, Any]:
    agent = cls()
    found: dict[str, Any] = {"class": name}
    owner = getattr(getattr(cls, "system_context", None), "__qualname__", "BasicAgent.")
    found["context"] = not owner.startswith("BasicAgent.")
    metadata = getattr(agent, "metadata", None)
    if isinstance(metadata, dict):
        metadata = {key: metadata[key] for key in ("description", "parameters") if key in metadata}
    try:
        found.update(jsonable({"name": getattr(agent, "name", None), "metadata": metadata}))
    except (TypeError, ValueError) as error:
        found["fault"] = f"its name or metadata is not JSON: {error}"
    with contextlib.suppress(Exception):
        found["tool"] = jsonable(agent.to_tool())
    return found


def survey(module: ModuleType) -> dict[str, Any]:
    classes = {
        cls: name
        for name, cls in sorted(vars(module).items(), key=lambda item: item[0], reverse=True)
        if isinstance(cls, type)
        and cls.__module__ == module.__name__
        and hasattr(cls, "perform")
        and name != "BasicAgent"
        and not name.startswith("_")
    }
    described: list[dict[str, Any]] = []
    for cls in sorted(classes, key=classes.__getitem__):
        try:
            described.append(describe_class(classes[cls], cls))
        except Exception as error:
            if not described:
                raise
            described.append({"class": classes[cls], "fault": f"{type(error).__name__}: {error}"})
    manifest = getattr(module, "__manifest__", None)
    declared = manifest.get("requires_env") if isinstance(manifest, dict) else None
    return {
        "classes": described,
        "declared": [name for name in declared if isinstance(name, str)] if isinstance(declared, list) else [],
    }
