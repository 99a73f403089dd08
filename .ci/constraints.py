"""Prints the installed version of each package that pyproject.toml needs. Run by `make constraints`."""

import tomllib
from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [line for extra in project["optional-dependencies"].values() for line in extra]
pending = [(line, "") for line in project["dependencies"] + extras]
needed: set[tuple[str, str]] = set()
while pending:
    line, parent_extra = pending.pop()
    requirement = Requirement(line)
    name = canonicalize_name(requirement.name)
    if name == project["name"]:
        continue
    if requirement.marker and not requirement.marker.evaluate({"extra": parent_extra}):
        continue
    for extra in {"", *requirement.extras}:
        if (name, extra) not in needed:
            needed.add((name, extra))
            pending += [(child, extra) for child in requires(name) or []]

print("# The versions that the tests run on. Written by `make constraints`.")
for name in sorted({name for name, _ in needed}):
    print(f"{name}=={version(name).partition('+')[0]}")
