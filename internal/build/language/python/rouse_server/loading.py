"""Reads the settings and imports the handler. A failure ends the process with a short message."""

from __future__ import annotations

import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

TYPE_CHECKING = False  # importing typing would double the start
if TYPE_CHECKING:
    from collections.abc import Callable


def setting(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or int(text) == 0:
        sys.exit(f"{name} is {text[:100]!r}: set it to a whole number above 0, such as {default}.")
    return int(text)


def load() -> Callable[..., object]:
    name, function = os.environ["MOD_NAME"], os.environ["FUNC_HANDLER"]
    code = os.getcwd() + "/"
    set_paths(code)
    try:
        handler: object = getattr(run_module(code, name), function, None)
    except BaseException as error:
        sys.exit(f"{name} cannot be loaded:\n{explain(error, code)}")
    if not callable(handler):
        sys.exit(f"{name}.py has no function {function}: correct the handler.")
    return handler


def set_paths(code: str) -> None:
    """Orders imports as a virtual environment does: the code, the standard library, then its packages."""
    packages, sites = code + ".rouse/packages", site.getsitepackages()
    at = next((index for index, path in enumerate(sys.path) if path in sites), len(sys.path))
    toolchain, sys.path[at:] = sys.path[at:], []
    site.addsitedir(packages)
    sys.path[:] = [code[:-1], *sys.path, *toolchain]
    site.addsitedir(code + ".rouse/defaults")
    # For the programs that the handler starts.
    os.environ["PATH"] = f"{packages}/bin:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = ":".join(filter(None, [code[:-1], packages, os.environ.get("PYTHONPATH")]))


class LibraryFinder:
    """Finds one library ahead of the user's file of the same name."""

    def __init__(self, name: str, library: ModuleSpec | None) -> None:
        self.name, self.library = name, library

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self.library if name == self.name else None


def run_module(code: str, name: str) -> ModuleType:
    if not os.path.isfile(f"{code}{name}.py") or "/" in name:
        __import__(name := name.replace("/", "."))
        return sys.modules[name]
    # A handler's file may have a library's name, such as json or redis. The library keeps the name.
    path, libraries = f"{code}{name}.py", [folder for folder in sys.path if folder not in (code[:-1], code + ".rouse")]
    library = PathFinder.find_spec(name, libraries)
    if name in sys.modules or name in sys.builtin_module_names or (library and library.origin):
        sys.meta_path.insert(sys.meta_path.index(PathFinder), LibraryFinder(name, library))
        name += "_handler"
    loader = SourceFileLoader(name, path)
    module = ModuleType(name)
    module.__file__, module.__loader__, module.__spec__ = loader.path, loader, ModuleSpec(name, loader, origin=loader.path)
    sys.modules[name] = module
    loader.exec_module(module)
    return module


def explain(error: BaseException, code: str) -> str:
    """Names the last places in the user's files, and the error, within what a status can quote."""
    places, trace = [], error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno or 0))
    own = [(path.removeprefix(code), line) for path, line in places if path.startswith(code) and "/.rouse/" not in path[len(code) - 1 :]]
    lines = [f'  File "{path[-80:]}", line {line}' for path, line in own[-3:]]
    lines.append(f"{type(error).__name__}: {error}".encode(errors="replace")[:400].decode(errors="ignore"))
    if isinstance(error, ModuleNotFoundError):
        lines.append("Add its package to requirements.txt, or its file to the source.")
    return "\n".join(lines)
