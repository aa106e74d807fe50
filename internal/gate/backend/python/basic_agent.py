"""The base class of an agent.

Subclass it in a file named *_agent.py, set `name` and `metadata`, and write `perform`.
cyberbrain supplies its own copy of this module, so editing this file changes nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would slow every call
if TYPE_CHECKING:
    from typing import Any


class BasicAgent:
    name: str
    metadata: dict[str, Any]

    def __init__(self, name: str | None = None, metadata: dict[str, Any] | None = None) -> None:
        if name is not None:
            self.name = name
        elif not hasattr(self, "name"):
            self.name = "BasicAgent"
        if metadata is not None:
            self.metadata = metadata
        elif not hasattr(self, "metadata"):
            self.metadata = {
                "name": self.name,
                "description": "An agent with no description.",
                "parameters": {"type": "object", "properties": {}},
            }

    def perform(self, **kwargs: Any) -> Any:
        """Does the work, with the model's arguments. The model gets str() of the result."""
        return "This agent does not define perform()."

    def system_context(self) -> str | None:
        """Returns text to add to the system message of every turn."""
        return None

    def to_tool(self) -> dict[str, Any]:
        return {
            "type": "function",
            "function": {
                "name": self.name,
                "description": self.metadata.get("description", ""),
                "parameters": self.metadata.get("parameters", {"type": "object", "properties": {}}),
            },
        }
