"""Print pip constraints that hold each dependency at the lowest version that users may have."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for_users = re.findall(r"\w+", extras["all"][0])[1:]
for line in [*project["dependencies"], *(line for extra in for_users for line in extras[extra])]:
    name, floor = re.match(r"([\w.-]+).*>=([\d.]+)", line).groups()
    print(f"{name}=={floor}")
