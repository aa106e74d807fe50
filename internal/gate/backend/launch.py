"""Runs step.py as the main program, with the workspace importable.

Python is started with -I, so nothing in the workspace can take the place of a
standard module, here or in the workers of a process pool.
"""

import sys

WORKSPACE = "/workspace"
STEP = "/run/cyberbrain/step.py"


def offer_workspace() -> None:
    # Last on the path is not enough: the standard library tries modules of other
    # platforms, such as msvcrt, and would find a file of that name.
    reserved = {"org", "java", *getattr(sys, "stdlib_module_names", ())}
    finder = sys.path_hooks[-1](WORKSPACE)
    find = finder.find_spec

    def find_spec(name: str, target: None = None) -> object:
        return None if name in reserved else find(name, target)

    vars(finder)["find_spec"] = find_spec
    sys.path_importer_cache[WORKSPACE] = finder
    sys.path.append(WORKSPACE)


def main() -> None:
    offer_workspace()
    step = sys.modules["__main__"] = type(sys)("__main__")
    step.__file__ = sys.argv[0] = STEP
    with open(STEP, encoding="utf-8") as file:
        source = file.read()
    try:
        exec(compile(source, STEP, "exec"), vars(step))
    except Exception as error:
        # The first frame is this one, which is no part of the step.
        frames = error.__traceback__.tb_next if error.__traceback__ else None
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


main()
