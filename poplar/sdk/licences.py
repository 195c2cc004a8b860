"""Usage: licences.py PREFIX. Gathers the licences of all that the SDK tree at PREFIX bundles."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
SHIPPED = {"tremula-cli", "tremula-mpi", "tremula-poplar", "tremula-python"}
LICENCE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)
HEADING = """What this SDK bundles, and on what terms. Each has a folder here with the texts that it came with.
For those that came with none, the standard texts are in tremula/ and llvm-clang-libc++/.
Crates are unmodified, and Cargo fetches the source of each by its name and version.
"""


def output(*command: str) -> str:
    return subprocess.run(command, cwd=CHECKOUT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def linked_crates() -> Iterator[dict[str, Any]]:
    """The registry crates that the programs and the library depend on."""
    host = os.environ.get("CARGO_BUILD_TARGET") or output("rustc", "--print", "host-tuple")
    choices = ("--locked", "--format-version=1", "--features=tremula-mpi/adapter", "--filter-platform", host)
    metadata = json.loads(output("cargo", "metadata", *choices))
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    waiting = [key for key, package in packages.items() if package["name"] in SHIPPED]
    reached = set(waiting)
    while waiting:
        for edge in edges[waiting.pop()]:
            if edge["pkg"] not in reached and any(use["kind"] is None for use in edge["dep_kinds"]):
                reached.add(edge["pkg"])
                waiting.append(edge["pkg"])
    return (packages[key] for key in sorted(reached) if packages[key]["source"])


def components(prefix: Path) -> Iterator[tuple[str, str, list[Path]]]:
    """Each one's name, its terms, and the files that give them."""
    zig = max(path for path in (prefix / "lib/tremula").glob("zig-*") if path.is_dir())
    rust = Path(output("rustc", "--print", "sysroot")) / "share/doc/rust"
    yield "tremula", "MIT OR Apache-2.0", sorted(CHECKOUT.glob("LICENSE-*"))
    yield zig.name, "MIT", [zig / "LICENSE"]
    yield "llvm-clang-libc++", "Apache-2.0 WITH LLVM-exception", [zig / "lib/libcxx/LICENSE.TXT"]
    yield "musl", "MIT", [zig / "lib/libc/musl/COPYRIGHT"]
    yield "rust-std", "MIT OR Apache-2.0", sorted(rust.glob("COPYRIGHT-library*"))
    for crate in linked_crates():
        files = [path for path in Path(crate["manifest_path"]).parent.iterdir() if LICENCE.match(path.name)]
        holders = ", ".join(crate["authors"]) or "its contributors"
        yield f"{crate['name']}-{crate['version']}", f"{crate['license']} ({holders})", sorted(files)


def main(prefix: Path) -> None:
    folder = prefix / "share/doc/tremula/licences"
    index = [HEADING]
    for name, terms, files in components(prefix):
        index.append(f"{name}: {terms}{'' if files else '. It came with no text'}")
        for file in files:
            (folder / name).mkdir(parents=True, exist_ok=True)
            if file.is_dir():
                shutil.copytree(file, folder / name / file.name, dirs_exist_ok=True)
            else:
                shutil.copyfile(file, folder / name / file.name)
    (folder / "INDEX").write_text("\n".join(index) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
