"""Reports unittest's results to guard. Python runs this at start-up, so it imports nothing that is slow."""

from __future__ import annotations

import os
import sys

from guard_unittest import wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class WatchForUnittest:
    """An import hook that lets `unittest.runner` load as usual, then wraps its runner."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_wrap(module: Any) -> None:
                load(module)
                wrap(module.TextTestRunner)

            spec.loader.exec_module = load_and_wrap
        return spec


def follow_editable_installs(checkout: str, root: str) -> None:
    """Where the goal runs in a copy of the checkout, an editable install would still import the original."""

    def moved(path: str) -> str:
        inside = (path + "/").startswith(checkout + "/") and not (path + "/").startswith(root + "/")
        copy = root + path[len(checkout) :]
        return copy if inside and "-packages" not in path and os.path.exists(copy) else path

    sys.path[:] = [moved(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(module, "MAPPING"):
            module.MAPPING.update({package: moved(path) for package, path in module.MAPPING.items()})


def run_shadowed_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != os.path.dirname(__file__)])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if "GUARD_CHECKOUT" in os.environ and "GUARD_ROOT" in os.environ:
    follow_editable_installs(os.environ["GUARD_CHECKOUT"], os.environ["GUARD_ROOT"])
sys.meta_path.insert(0, WatchForUnittest())
run_shadowed_sitecustomize()
