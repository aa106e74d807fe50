"""Stores one memory, for ContextMemory to recall."""

from __future__ import annotations

import time
import uuid
from typing import Any

from agents.basic_agent import BasicAgent
from utils.storage_factory import get_storage_manager

KINDS = ["fact", "preference", "insight", "task"]


class ManageMemoryAgent(BasicAgent):
    name = "ManageMemory"
    metadata = {
        "name": name,
        "description": "Saves something that should be remembered in later conversations.",
        "parameters": {
            "type": "object",
            "properties": {
                "memory_type": {"type": "string", "enum": KINDS, "description": "What kind of memory it is."},
                "content": {"type": "string", "description": "What to remember, as a sentence that stands alone."},
                "importance": {"type": "integer", "minimum": 1, "maximum": 5, "description": "5 is the highest."},
                "tags": {"type": "array", "items": {"type": "string"}, "description": "Words to find it by."},
            },
            "required": ["memory_type", "content"],
        },
    }

    def perform(self, **kwargs: Any) -> str:
        content = str(kwargs.get("content") or "")
        if not content.strip():
            return "Error: there is no content to remember."
        kind = kwargs.get("memory_type") or "fact"
        try:
            importance = min(max(int(kwargs.get("importance", 3)), 1), 5)
        except (TypeError, ValueError):
            importance = 3
        tags = kwargs.get("tags")
        storage = get_storage_manager()
        storage.set_memory_context(kwargs.get("user_guid"))
        now = time.localtime()
        record = {
            "conversation_id": storage.current_guid or "current",
            "session_id": "current",
            "message": content,
            "mood": "neutral",
            "theme": kind,
            "importance": importance,
            "tags": [str(tag) for tag in tags] if isinstance(tags, list) else [],
            "date": time.strftime("%Y-%m-%d", now),
            "time": time.strftime("%H:%M:%S", now),
        }

        def add(memories: Any) -> dict[str, Any]:
            if not isinstance(memories, dict):
                raise ValueError("the memory file is not a JSON object, and was left as it is")
            return {**memories, str(uuid.uuid4()): record}

        storage.update_json(add)
        place = f"for user {storage.current_guid}" if storage.current_guid else "in shared memory"
        return f'Successfully stored {kind} memory {place}: "{content}"'
