# SPDX-License-Identifier: MIT
"""The architectures of guests, and what each is called by whom."""

import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Arch:
    name: str
    debian: str
    gnu: str
    elf_machine: str
    qemu_package: str

    @property
    def triplet(self) -> str:
        return f"{self.gnu}-linux-gnu"

    @property
    def native(self) -> bool:
        return platform.machine() == self.gnu

    @property
    def cross_packages(self) -> tuple[str, ...]:
        if self.native:
            return ()
        return (f"gcc-{self.triplet.replace('_', '-')}", f"libc6-dev-{self.debian}-cross")

    def tool(self, name: str) -> str:
        """The name of gcc, strip and the like for this architecture."""
        return name if self.native else f"{self.triplet}-{name}"


X86_64 = Arch("x86_64", "amd64", "x86_64", "EM_X86_64", "qemu-system-x86")
ARM64 = Arch("arm64", "arm64", "aarch64", "EM_AARCH64", "qemu-system-arm")
ARCHES = {arch.name: arch for arch in (X86_64, ARM64)}
NATIVE = ARM64 if ARM64.native else X86_64
