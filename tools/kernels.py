# SPDX-License-Identifier: MIT
"""From a kernel's name to an image that QEMU can boot."""

import lzma
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tools.apt import Archive, is_newer
from tools.arch import Arch
from tools.host import ToolError, cached, say

# The suites that carry a series, each with the metapackage that follows its point releases.
SERIES = {
    "5.10": {"bullseye": "linux-image-cloud"},
    "6.1": {"bookworm": "linux-image-cloud"},
    "6.12": {"bookworm": "linux-image-6.12-cloud", "trixie": "linux-image-cloud"},
}
DEFAULT = "6.1"


@dataclass(frozen=True)
class Kernel:
    image: Path
    modules: Path | None = None

    def load_order(self, names: Iterable[str]) -> dict[str, bytes]:
        """The modules, each after those it depends on. One that has no file is built in."""
        paths = self.modules.rglob("*.ko*") if self.modules else ()
        files = {path.name.partition(".")[0].replace("-", "_"): path for path in paths}
        order: dict[str, bytes] = {}

        def visit(name: str) -> None:
            if name in order or name not in files:
                return
            data = files[name].read_bytes()
            if files[name].suffix == ".xz":
                data = lzma.decompress(data)
            if match := re.search(rb"\0depends=([^\0]+)", data):
                for dependency in match[1].decode().replace("-", "_").split(","):
                    visit(dependency)
            order[name] = data

        for name in names:
            visit(name.replace("-", "_"))
        return order


def stock(series: str, arch: Arch) -> Kernel:
    """Debian's newest cloud kernel of the series, as of when it was first asked for."""

    def fill(root: Path) -> None:
        newest: tuple[Archive, dict[str, str]] | None = None
        for suite, metapackage in SERIES[series].items():
            archive = Archive(suite, arch)
            fields = archive.fields(f"{metapackage}-{arch.debian}")
            if fields and (not newest or is_newer(fields["Version"], newest[1]["Version"])):
                newest = archive, fields
        if not newest:
            raise ToolError(f"the Debian mirror has no Linux {series} for {arch.name}")
        archive, fields = newest
        say(f"fetching Linux {fields['Version']} for {arch.name}")
        archive.extract(re.findall(r"linux-image-[^\s,]+", fields["Depends"])[:1], root)

    root = cached(f"kernels/{series}-{arch.debian}", fill)
    modules = [*root.glob("lib/modules/*"), *root.glob("usr/lib/modules/*")]
    return Kernel(next(root.glob("boot/vmlinuz-*")), modules[0])


def find(name: str, arch: Arch) -> Kernel:
    """`name` is a series, or SERIES-VARIANT for one that is built from source."""
    series, dash, _variant = name.partition("-")
    if series not in SERIES:
        raise ToolError(f"unknown kernel {name}: choose from {', '.join(SERIES)}")
    if dash:
        raise ToolError(f"kernel {name} cannot be built yet: choose from {', '.join(SERIES)}")
    return stock(series, arch)
