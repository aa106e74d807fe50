"""Starts a stdio MCP server, calls one tool, and prints what it returns.

Arguments: our version, the tool, and the server's command. The tool's arguments are on standard input.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from typing import Any

Message = dict[str, Any]

PROTOCOL = "2025-06-18"


class Server:
    def __init__(self, command: list[str]) -> None:
        try:
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            sys.exit(f"The server {command[0]} did not start inside the sandbox: {error.strerror}.")
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def send(self, **message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # the next read says that it ended
            self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.input.flush()

    def request(self, number: int, method: str, **params: object) -> Message:
        self.send(id=number, method=method, params=params)
        for line in self.output:
            try:
                message = dict(json.loads(line))
            except (ValueError, TypeError):
                sys.stderr.buffer.write(line)  # many servers log on the wrong stream
                continue
            if message.get("method") == "ping":
                self.send(id=message.get("id"), result={})
            elif "method" in message and "id" in message:
                self.send(id=message["id"], error={"code": -32601, "message": "this client only calls one tool"})
            elif message.get("id") == number or (message.get("id", 0) is None and "error" in message):
                if not isinstance(message.get("result"), dict):
                    sys.exit(f"The server refused {method}: {json.dumps(message.get('error'), ensure_ascii=False)}")
                return dict(message["result"])
        sys.exit(f"The server ended before it answered {method}.")

    def close(self) -> None:
        """Gives it a moment to save its state. The sandbox ends what is left."""
        with contextlib.suppress(BrokenPipeError, subprocess.TimeoutExpired):
            self.input.close()
            self.process.wait(2)


def main() -> None:
    version, tool, *command = sys.argv[1:]
    arguments = json.loads(sys.stdin.buffer.read() or "{}")
    server = Server(command)
    server.request(
        1,
        "initialize",
        protocolVersion=PROTOCOL,
        capabilities={},
        clientInfo={"name": "cyberbrain", "version": version},
    )
    server.send(method="notifications/initialized")
    result = server.request(2, "tools/call", name=tool, arguments=arguments)
    for part in result.get("content") or [result.get("structuredContent", {})]:
        text = part["text"] if part.get("type") == "text" else json.dumps(part, ensure_ascii=False)
        sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
    server.close()
    if result.get("isError"):
        sys.exit(f"The tool {tool} reported an error.")


if __name__ == "__main__":
    main()
