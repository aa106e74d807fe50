"""Runs the approved code as the main program, as if it lay at the path that it is told.

Python is started with -I, so nothing in the workspace can take the place of a
standard module, here or in the workers of a process pool.
"""

import os
import sys

CHANNEL = 3
RUN_DIR = "/run/cyberbrain"
MODULE = "__step__"
COPY = f"{RUN_DIR}/{MODULE}.py"


class Approved:
    """The loader through which inspect finds the source."""

    def get_source(self, name: str) -> str:
        with open(COPY, encoding="utf-8") as file:
            return file.read()


def offer(folder: str) -> None:
    # Last on the path is not enough: the standard library tries modules of other
    # platforms, such as msvcrt, and would find a file of that name.
    reserved = {"org", "java", *getattr(sys, "stdlib_module_names", ())}
    finder = sys.path_hooks[-1](folder)
    find = finder.find_spec

    def find_spec(name: str, target: None = None) -> object:
        return None if name in reserved else find(name, target)

    vars(finder)["find_spec"] = find_spec
    sys.path_importer_cache[folder] = finder
    sys.path.append(folder)


def await_order() -> None:
    """Waits for the environment and arguments. If cyberbrain dies first, nothing runs."""
    with open(CHANNEL, "rb", closefd=False) as channel:
        length = int(channel.readline() or -1)
        order = channel.read(length)
    if len(order) != length:
        sys.exit(125)
    items = os.fsdecode(order).split("\0")[:-1]
    for item in items[: items.index("")]:
        name, _, os.environ[name] = item.partition("=")
    sys.argv = items[items.index("") + 1 :]


def main() -> None:
    await_order()
    os.close(CHANNEL)
    sys.path.append(RUN_DIR)
    for folder in dict.fromkeys([sys.argv[0].rpartition("/")[0], "/workspace"]):
        offer(folder)
    step = sys.modules["__main__"] = type(sys)("__main__")
    # With a spec, a pool's workers import the approved copy and not __file__.
    spec = type(vars(sys)["__spec__"])(MODULE, Approved())
    vars(step).update(__file__=sys.argv[0], __spec__=spec, __loader__=spec.loader)
    try:
        exec(compile(spec.loader.get_source(MODULE), COPY, "exec"), vars(step))
    except Exception as error:
        # The first frame is this one, which is no part of the step.
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


if __name__ == "__main__":
    main()
