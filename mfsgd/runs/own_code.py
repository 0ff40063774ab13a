"""Making workers run a user's code as it is now, in this process, whatever they had imported."""

import site
import sys
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import cloudpickle

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def modules() -> dict[str, str]:
    """Return the file of each imported module that is neither installed nor ours."""
    files = {
        name: getattr(m, "__dict__", {}).get("__file__") for name, m in sys.modules.copy().items()
    }
    return {
        name: file
        for name, file in files.items()
        if isinstance(file, str) and not file.startswith(_INSTALLED)
        if name.partition(".")[0] not in ("mfsgd", "__main__", "__mp_main__")
    }


def pickled(job: Any) -> bytes:
    """Pickle `job` with the user's functions and the globals that they read, not their names."""
    with suppress(Exception), ExitStack() as undo:
        for name in modules().keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return cloudpickle.dumps(job)
    return cloudpickle.dumps(job)  # a global, such as a lock, can travel by its name alone


def stamp() -> tuple[Any, ...]:
    """Return what a worker takes in once. When it changes, workers must start afresh."""
    saved = [
        (file, Path(file).stat().st_mtime_ns) for file in modules().values() if Path(file).exists()
    ]
    return Path.cwd(), sys.path.copy(), sorted(saved)
