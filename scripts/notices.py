#!/usr/bin/env python3
"""Prints Trunkline's licence and those of its Rust dependencies, for the Debian package and the Docker image.

cargo-deny checks the licences, but cannot print their texts.
"""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

Package = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
LICENCE_FILE_NAME = re.compile(r"(?i)(un)?licen[cs]e|copy|notice")


def main() -> None:
    # Many crates ship the same text, which is printed once under all their names.
    crates_by_text = defaultdict(list)
    for package in dependencies():
        for text in licence_texts(package):
            crates_by_text[text].append(f"{package['name']} {package['version']}")
    print(f"Trunkline is under this licence. Those of its dependencies follow.\n{(ROOT / 'LICENSE').read_text()}")
    for text, crates in crates_by_text.items():
        print("=" * 79, *crates, "", text, "", sep="\n")


def dependencies() -> list[Package]:
    """Returns every crate from outside the workspace that a build on Linux uses."""
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"]
    packages = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    return [package for package in packages if package["source"]]


def licence_texts(package: Package) -> list[str]:
    """Returns the texts of a crate's licence files, or one line that names its licence if it ships none."""
    files = sorted(Path(package["manifest_path"]).parent.iterdir())
    licence_files = [file for file in files if file.is_file() and LICENCE_FILE_NAME.match(file.name)]
    texts = [file.read_text(errors="replace").strip() for file in licence_files]
    return texts or [f"Under {package['license']}, by {', '.join(package['authors']) or 'its authors'}."]


if __name__ == "__main__":
    main()
