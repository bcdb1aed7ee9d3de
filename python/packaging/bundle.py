"""Makes compiled files self-contained, so that they need only the system's C library."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

PREFIX = "octet_"
# Exceptions cross the whole process's stack, so it must have one unwinder: the system's.
FROM_THE_SYSTEM = "libgcc_s.so.1"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)
    return target


class Bundler:
    """Works with the libraries and the tools of the build's environment."""

    def __init__(self, environment: Path) -> None:
        self._environment = environment
        self._patchelf = environment / "bin/patchelf"
        self._nm = environment / "bin/x86_64-conda-linux-gnu-nm"
        self._strip = environment / "bin/x86_64-conda-linux-gnu-strip"

    def bundle(self, files: list[Path], folder: Path) -> list[Path]:
        """Copies the libraries that `files` need into `folder`, and returns the originals.

        A Python process often holds another libstdc++, oneDNN, abseil or libpng. The copies get
        other file names and other symbol names, so that neither side can bind to the other.
        """
        originals = self._needed_by(files)
        copies = [copy(library, folder / _private(library.name)) for library in originals]
        with tempfile.NamedTemporaryFile("w") as renames:
            renames.writelines(f"{name} {PREFIX}{name}\n" for name in self._symbols(originals))
            renames.flush()
            for file in files + copies:
                output_of(self._strip, "--strip-unneeded", file)
                output_of(self._patchelf, "--rename-dynamic-symbols", renames.name, file)
                self._link_to_copies(file, folder)
                _rename_versions(file)
        for file in copies:
            output_of(self._patchelf, "--set-soname", file.name, file)
        return originals

    def _link_to_copies(self, file: Path, folder: Path) -> None:
        names = [library.name for library in self._directly_needed_by(file)]
        changes = [word for name in names for word in ("--replace-needed", name, _private(name))]
        if changes:
            output_of(self._patchelf, *changes, file)
        way = Path("$ORIGIN", folder.relative_to(file.parent))
        output_of(self._patchelf, "--set-rpath", way, file)

    def _directly_needed_by(self, file: Path) -> list[Path]:
        names = output_of(self._patchelf, "--print-needed", file).split()
        paths = [self._environment / "lib" / name for name in names if name != FROM_THE_SYSTEM]
        return [path for path in paths if path.exists()]

    def _needed_by(self, files: list[Path]) -> list[Path]:
        found = list(files)
        for file in found:
            found += [path for path in self._directly_needed_by(file) if path not in found]
        return found[len(files) :]

    def _symbols(self, libraries: Iterable[Path]) -> list[str]:
        table = output_of(self._nm, "--dynamic", "--defined-only", *libraries)
        rows = [row for row in map(str.split, table.splitlines()) if len(row) == 3]
        # Those of type A name symbol versions.
        return sorted({name.partition("@")[0] for _, kind, name in rows if kind != "A"})


def _rename_versions(file: Path) -> None:
    """Those of the private libstdc++, which auditwheel would take for demands on the system's.

    The names keep their lengths. The loader compares the stored hashes only with each other.
    """
    data = re.sub(rb"\0GLIBCXX_(?=\d)", b"\0OCTETXX_", file.read_bytes())
    file.write_bytes(re.sub(rb"\0CXXABI_(?=\d)", b"\0OCTABI_", data))


def _private(library: str) -> str:
    return library.replace("lib", f"lib{PREFIX}", 1)
