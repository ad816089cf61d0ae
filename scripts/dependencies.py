#!/usr/bin/env python3
"""`check` fails on a Rust dependency that is unused or has another licence. `notices` prints all their licences."""

import json
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

Package = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
# None of them asks more of a binary than its notice.
ALLOWED = {
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}


def is_allowed(expression: str) -> bool:
    """Whether an SPDX expression can be met with the allowed licences alone."""
    while inner := re.search(r"\(([^()]*)\)", expression):
        expression = expression.replace(inner[0], "MIT" if is_allowed(inner[1]) else "refused")
    choices = re.split(r" OR |/", expression)
    return any(all(name.strip() in ALLOWED for name in choice.split(" AND ")) for choice in choices)


def packages() -> tuple[list[Package], list[Package]]:
    """Our own, and all others that a build on Linux uses."""
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"]
    found = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    return [it for it in found if not it["source"]], [it for it in found if it["source"]]


def unused(ours: list[Package]) -> list[str]:
    faults = []
    for package in ours:
        folders = {Path(target["src_path"]).parent for target in package["targets"]}
        code = "\n".join(file.read_text() for folder in folders for file in folder.rglob("*.rs"))
        for name in (dependency["name"] for dependency in package["dependencies"]):
            if not re.search(rf"(?<![\w:]){name.replace('-', '_')}(::|;| as )", code):
                faults.append(f"{package['name']} does not use {name}")
    wanted = {dependency["name"] for package in ours for dependency in package["dependencies"]}
    listed = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["dependencies"]
    return faults + [f"no crate uses the workspace's {name}" for name in listed if name not in wanted]


def check() -> None:
    ours, others = packages()
    refused = [it for it in ours + others if not is_allowed(it["license"] or "")]
    faults = [f"{it['name']} has the licence {it['license']}" for it in refused] + unused(ours)
    if faults:
        sys.exit("\n".join(faults))
    print(f"All {len(others)} dependencies have an allowed licence, and none is unused.")


def notices() -> None:
    users = defaultdict(list)
    for package in packages()[1]:
        files = sorted(Path(package["manifest_path"]).parent.iterdir())
        files = [file for file in files if file.is_file() and re.match(r"(?i)(un)?licen[cs]e|copy|notice", file.name)]
        texts = [file.read_text(errors="replace").strip() for file in files]
        for text in texts or [f"Under {package['license']}, by {', '.join(package['authors']) or 'its authors'}."]:
            users[text].append(f"{package['name']} {package['version']}")
    print(f"Trunkline is under this licence. Those of its dependencies follow.\n{(ROOT / 'LICENSE').read_text()}")
    for text, names in users.items():
        print("=" * 79, *names, "", text, "", sep="\n")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["check"]:
            check()
        case ["notices"]:
            notices()
        case _:
            sys.exit(__doc__)
