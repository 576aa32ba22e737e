"""Checks the code without running it, and writes its bytecode so that instances start sooner."""

from __future__ import annotations

import os
import py_compile
import sys
from collections.abc import Iterator

# A module that has one of these may make names that its text does not show.
DYNAMIC = (b"import *", b"__getattr__", b"globals", b"locals", b"vars", b"setattr", b"exec")


def sources() -> Iterator[str]:
    for top in (".", ".rouse/rouse_server"):
        for folder, folders, files in os.walk(top):
            folders[:] = sorted(name for name in folders if name.isidentifier() and name != "venv")
            yield from (os.path.normpath(f"{folder}/{name}") for name in sorted(files) if name.endswith(".py"))


def entry(module: str) -> str | None:
    """Returns the file that an instance starts from, unless a Procfile decides."""
    if not module and os.path.isfile("Procfile"):
        return None
    names = [f"{module}.py", f"{module}/__init__.py"] if module else ["main.py", "app.py"]
    for name in filter(os.path.isfile, names):
        return os.path.normpath(name)
    if module:
        sys.exit(f"The handler's file {names[0]} is not at the top of the source: move it there, or correct the handler.")
    sys.exit("There is nothing to run: give a handler, or add a main.py, an app.py or a Procfile.")


def write_bytecode(path: str) -> None:
    # The files' times need not survive, so the bytecode is checked against their content.
    py_compile.compile(path, doraise=True, invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH)


def check_handler(path: str, function: str) -> None:
    with open(path, "rb") as file:
        source = file.read()
    code = compile(source, path, "exec", dont_inherit=True)
    if function not in code.co_names and not any(word in source for word in DYNAMIC):
        defined = [name for each in code.co_consts if (name := getattr(each, "co_name", "")).isidentifier()]
        sys.exit(f"{path} has no function {function}: correct the handler. It defines: {', '.join(defined) or 'none'}.")


def main() -> None:
    first, function = entry(os.environ["MOD_NAME"]), os.environ["FUNC_HANDLER"]
    try:
        if first:
            write_bytecode(first)
    except py_compile.PyCompileError as error:
        sys.exit(error.msg.rstrip())
    if first and function:
        check_handler(first, function)
    for path in sources():
        try:
            if path != first:
                write_bytecode(path)
        except py_compile.PyCompileError as error:
            # Nothing may ever import it.
            print(f"rouse: warning: {path} cannot be imported: {error.exc_value}")
        except OSError:
            continue  # a link to nowhere


main()
