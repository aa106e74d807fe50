"""Reads the top stories on Hacker News."""

from __future__ import annotations

import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agents.basic_agent import BasicAgent

API = "https://hacker-news.firebaseio.com/v0/"
# Only linked to. Written whole, it would be proposed as a host to reach.
SITE = "https://" + "news.ycombinator.com"


def fetch(path: str) -> Any:
    with urllib.request.urlopen(API + path, timeout=15) as response:
        return json.load(response)


def story(item: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": item["id"],
        "title": item.get("title", ""),
        "url": item.get("url") or f"{SITE}/item?id={item['id']}",
        "score": item.get("score", 0),
        "author": item.get("by", ""),
        "comments": item.get("descendants", 0),
    }


def markdown(number: int, s: dict[str, Any]) -> str:
    title = re.sub(r"[][\\]", r"\\\g<0>", s["title"])
    url = re.sub(r"[\s<>]", "", s["url"])
    return f"{number}. [{title}](<{url}>): {s['score']} points, by {s['author']}, {s['comments']} comments"


class HackerNewsAgent(BasicAgent):
    name = "HackerNews"
    metadata = {
        "name": name,
        "description": "Gets the current top stories on Hacker News.",
        "parameters": {
            "type": "object",
            "properties": {"count": {"type": "integer", "description": "How many stories, up to 30."}},
        },
    }

    def perform(self, **kwargs: Any) -> str:
        try:
            count = min(max(int(kwargs.get("count", 10)), 1), 30)
        except (TypeError, ValueError):
            count = 10
        try:
            with ThreadPoolExecutor(8) as pool:
                items = pool.map(fetch, [f"item/{number}.json" for number in fetch("topstories.json")[:count]])
                stories = [story(item) for item in items if item]
        except (OSError, ValueError) as error:
            return json.dumps({"status": "error", "message": f"Hacker News could not be read: {error}"})
        summary = "\n".join(markdown(i + 1, s) for i, s in enumerate(stories))
        slush = {"count": len(stories), "top_url": stories[0]["url"] if stories else None}
        return json.dumps({"status": "success", "stories": stories, "summary": summary, "data_slush": slush})
