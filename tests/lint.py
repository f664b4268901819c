"""Runs clang-format, clang-tidy, shellcheck and ruff over the project. clang-tidy needs a configured build folder."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLEAN = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "clusterstress" / "tidy"
FOLDERS = [".ci", "base", "burn", "collectives", "jobscripts", "packaging", "src", "tests", "topology"]


def passes(*command):
    return subprocess.run([str(word) for word in command], cwd=ROOT).returncode == 0


def is_shell_script(path):
    with path.open("rb") as file:
        return re.match(rb"#!.*\b(ba)?sh\b|# shellcheck shell=", file.readline()) is not None


@cache
def with_own_headers(path):
    names = re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE)
    return frozenset({path}).union(*(with_own_headers(ROOT / name) for name in names if (ROOT / name).exists()))


@cache
def tidy_settings():
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout.splitlines()[0]
    return version + (ROOT / ".clang-tidy").read_bytes()


def write_compile_commands():
    """The build's, less GCC's precompiled headers. So clang-tidy also finds includes that those would hide."""
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    for entry in entries:
        entry["command"] = re.sub(r"-include \S*cmake_pch\.hxx|-Wno-restrict", "", entry["command"])
    (ROOT / "build/tidy").mkdir(exist_ok=True)
    (ROOT / "build/tidy/compile_commands.json").write_text(json.dumps(entries))
    return {Path(entry["file"]) for entry in entries}


def is_tidy(source):
    """clang-tidy takes seconds a file, so a clean result is remembered until the file or one of its headers changes."""
    contents = b"".join(path.read_bytes() for path in sorted(with_own_headers(source)))
    stamp = CLEAN / hashlib.sha256(tidy_settings() + contents).hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(
        ["clang-tidy", "-p", ROOT / "build/tidy", "--quiet", source], capture_output=True, text=True
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def type_names_are_unique(headers):
    """Two types of one name in one namespace link without a word, and then share each other's inline members."""
    homes = {}
    for header in headers:
        text = header.read_text()
        namespace = re.search(r"^namespace (clusterstress\S*) \{", text, re.MULTILINE)
        for name in re.findall(r"^(?:struct|class|enum class) (\w+)[^;]*?\{", text, re.MULTILINE):
            homes.setdefault((namespace and namespace[1], name), set()).add(header)
    clashes = {name: paths for (_, name), paths in homes.items() if len(paths) > 1}
    for name, paths in clashes.items():
        print(f"{name} is defined twice:", *paths)
    return not clashes


def main():
    files = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*")) if path.is_file()]
    compiled = write_compile_commands()
    sources = [path for path in files if path.suffix in (".cpp", ".hpp", ".cu", ".cuh")]
    results = [
        passes("clang-format", "--dry-run", "--Werror", *sources),
        type_names_are_unique(path for path in sources if path.suffix == ".hpp"),
        passes("shellcheck", "--external-sources", *filter(is_shell_script, files)),
        passes("ruff", "check", "--quiet", "--no-cache"),
        passes("ruff", "format", "--quiet", "--no-cache", "--check"),
    ]
    CLEAN.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results += pool.map(is_tidy, [path for path in sources if path.suffix == ".cpp" and path in compiled])
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
