# SPDX-License-Identifier: MIT
"""The files that go into a guest: programs, and the shared libraries that they need."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools import apt, build, elf, perf, pmu_events
from tools.arch import Arch
from tools.host import ToolError, call, locked

BIN = "/usr/local/bin"


@dataclass
class Payload:
    arch: Arch
    # By path in the guest: the contents of an executable file, or the target of a link.
    files: dict[str, bytes | str] = field(default_factory=dict)

    @property
    def libdir(self) -> str:
        return f"/usr/lib/{self.arch.triplet}"

    def add(self, source: Path, path: str | None = None, roots: Sequence[Path] = ()) -> None:
        """Adds a file, by default on the PATH. Its libraries may also come from `roots`."""
        try:
            data = source.read_bytes()
        except OSError as error:
            raise ToolError(f"cannot read {source}: {error.strerror}") from None
        self.files[path or f"{BIN}/{source.name}"] = data
        if not (program := elf.parse(data)):
            return
        if program.machine != self.arch.elf_machine:
            raise ToolError(f"{source} is not built for {self.arch.name}: check --arch")

        origin = str(source.resolve().parent)
        runpath = [
            Path(entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
            for entry in program.runpath
            if self.arch.native or "ORIGIN" in entry
        ]
        if program.interpreter:
            loader = os.path.basename(program.interpreter)
            self.add_library(loader, source, runpath, roots)
            self.files[program.interpreter] = f"{self.libdir}/{loader}"
        for name in program.needed:
            self.add_library(name, source, runpath, roots)

    def add_library(
        self, name: str, user: Path, runpath: Sequence[Path] = (), roots: Sequence[Path] = ()
    ) -> None:
        if (path := f"{self.libdir}/{name}") in self.files:
            return
        triplet = self.arch.triplet
        places = (f"usr/lib/{triplet}", f"lib/{triplet}", "usr/local/lib", "usr/lib64", "usr/lib")
        # The sysroot comes before other roots, so that all parts of libc are of one version.
        directories = [
            *runpath,
            *(root / place for root in (apt.sysroot(self.arch), *roots) for place in places),
        ]
        if self.arch.native:
            directories += map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
        for directory in directories:
            if (directory / name).exists():
                self.add(directory / name, path, roots)
                return
        raise ToolError(f"{user} needs {name} for {self.arch.name}: install it, or link statically")

    def add_package(self, package: str) -> None:
        """Puts the programs of a Debian package on the PATH; or perf, or its tables."""
        if package == "pmu-events":
            top = pmu_events.directory()
            for table in sorted(top.glob("*/**/*.*")):
                self.add(table, f"{pmu_events.INSTALLED}/{table.relative_to(top)}")
            return
        if package == "perf":
            self.add(perf.program(self.arch))
            return
        top = apt.unpacked(package, self.arch)
        roots = (top / "package", top / "libraries")
        for directory in ("bin", "sbin", "usr/bin", "usr/sbin"):
            for program in sorted((roots[0] / directory).glob("*")):
                if program.is_file():
                    self.add(program, roots=roots)

    def add_project(self) -> None:
        """Builds the project, and adds what it installs and the programs of its guest tests."""
        directory = build.release(self.arch)
        # Libraries first: the stripped copy then satisfies the programs that need it.
        for target in sorted(build.targets(directory), key=lambda target: not target.is_library):
            source = stripped(target.path, directory, self.arch)
            if target.is_library:
                library = elf.parse(source.read_bytes())
                self.add(source, f"{self.libdir}/{library and library.soname or source.name}")
            elif target.installed_as:
                self.add(source, target.installed_as)
                if os.path.dirname(target.installed_as) not in ("/usr/bin", "/usr/sbin"):
                    self.files[f"{BIN}/{source.name}"] = target.installed_as
            else:
                self.add(source)
        # The daemon loads this when it needs it, so its ELF header does not name it.
        self.add_library("libpfm.so.4", directory / "daemon/cgperfd")


def stripped(program: Path, directory: Path, arch: Arch) -> Path:
    copy = directory / "stripped" / program.name
    with locked(directory):
        if not copy.exists() or copy.stat().st_mtime_ns < program.stat().st_mtime_ns:
            copy.parent.mkdir(exist_ok=True)
            call(arch.tool("strip"), "-o", copy.with_name(".new"), program)
            copy.with_name(".new").rename(copy)
    return copy
