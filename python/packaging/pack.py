"""Packs the Python package, the `octet` program and their libraries as a wheel."""

import argparse
import base64
import hashlib
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from bundle import Bundler, copy, output_of

# The stable ABI of Python 3.10, and the glibc of tools/build.environment.yml.
TAG = "cp310-abi3-manylinux_2_28_x86_64"
SOURCES = Path("python")


def write_metadata(folder: Path, version: str) -> None:
    metadata = (SOURCES / "packaging/METADATA").read_text().replace("@VERSION@", version)
    files = {
        "METADATA": metadata,
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: octet\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": "[console_scripts]\noctet = _octet_program:main\n",
    }
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def write_archive(tree: Path, record: Path, wheel: Path, full_name: str) -> None:
    """Its entries have no dates, so the same files give the same bytes."""
    with zipfile.ZipFile(wheel, "w") as archive:

        def add(name: str, data: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)

        rows = []
        files = [path for path in tree.rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: (record.parent in path.parents, path)):
            name, data = str(path.relative_to(tree)), path.read_bytes()
            add(name, data, 0o755 if os.access(path, os.X_OK) else 0o644)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.append(f"{name},sha256={digest},{len(data)}\n")
        name = str(record.relative_to(tree))
        add(name, "".join([*rows, f"{name},,\n"]).encode(), 0o644)
        archive.comment = full_name.encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    for flag in ("--extension", "--program", "--patchelf"):
        parser.add_argument(flag, type=Path, required=True)
    parser.add_argument("--sources", type=Path, nargs="+", required=True, help="and other files")
    args = parser.parse_args()
    environment = args.patchelf.resolve().parent.parent
    version = output_of(args.program, "--version").split()[-1]

    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        package, info = tree / "octet", tree / f"octet-{version}.dist-info"
        for source in args.sources:
            if SOURCES / "octet" in source.parents or source.parent == SOURCES:
                target = tree / source.relative_to(SOURCES)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        compiled = [
            copy(args.extension, package / args.extension.name),
            copy(args.program, package / "octet"),
        ]
        write_metadata(info, version)
        for library in Bundler(environment).bundle(compiled, package / "lib"):
            output_of("package/copy_licence.sh", library, info / "licenses")
        write_archive(tree, info / "RECORD", args.wheel, f"octet-{version}-{TAG}.whl")


if __name__ == "__main__":
    main()
