"""Trying a plugin from its source folder, without installing it."""

import importlib
import os
import sys
import tempfile
import tomllib
from pathlib import Path

from rl_mind.plugins import discovery

# For each folder on trial, the temporary one that holds its entry points.
_announcements: dict[Path, tempfile.TemporaryDirectory[str]] = {}


def try_plugin(folder: Path | str) -> None:
    """Make this process, and those that it starts, find the plugin whose source is in `folder`.

    It does what `pip install -e` does, but changes no environment and ends with the process.
    Call it again after editing the plugin, to load the new code.
    """
    folder = Path(folder).resolve()
    name, version, entry_points = _read_project(folder / "pyproject.toml")
    if folder not in _announcements:
        _announcements[folder] = tempfile.TemporaryDirectory(prefix="rl-mind-plugin-")
    site = Path(_announcements[folder].name)

    # All that an installed distribution needs, to be found: a name, and its entry points.
    record = site / f"{name.replace('-', '_')}.dist-info"
    record.mkdir(exist_ok=True)
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    (record / "METADATA").write_text(metadata, "utf-8")
    lines = ["[rl_mind]", *(f"{key} = {module}" for key, module in entry_points.items())]
    (record / "entry_points.txt").write_text("\n".join(lines), "utf-8")

    source = folder / "src" if (folder / "src").is_dir() else folder
    paths = [str(site), str(source)]
    sys.path[:] = dict.fromkeys([*paths, *sys.path])
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([*paths, *inherited]))

    packages = {module.split(":")[0].split(".")[0] for module in entry_points.values()}
    for loaded in [module for module in sys.modules if module.split(".")[0] in packages]:
        # Python would trust the compiled copy of a file edited within the same second.
        if cached := getattr(sys.modules.pop(loaded), "__cached__", None):
            Path(cached).unlink(missing_ok=True)
    importlib.invalidate_caches()
    discovery._discover.cache_clear()


def _read_project(file: Path) -> tuple[str, str, dict[str, str]]:
    if not file.is_file():
        raise FileNotFoundError(f"{file.parent} is not a plugin's folder: it has no {file.name}")
    try:
        project = tomllib.loads(file.read_text("utf-8-sig"))["project"]
        return project["name"], project.get("version", "0"), project["entry-points"]["rl_mind"]
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{file} is not valid TOML: {error}") from None
    except KeyError:
        message = f"{file} needs a project name and a [project.entry-points.rl_mind] table"
        raise ValueError(message) from None
