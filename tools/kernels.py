# SPDX-License-Identifier: MIT
"""From a kernel's name to an image that QEMU can boot."""

import lzma
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cmp_to_key
from pathlib import Path

from tools import kernel_build
from tools.apt import Archive, is_newer
from tools.arch import Arch
from tools.host import ToolError, cached, say

# The suites that carry a series, each with the metapackage that follows its point releases.
SERIES = {
    "5.10": {"bullseye": "linux-image-cloud"},
    "6.1": {"bookworm": "linux-image-cloud"},
    "6.12": {"bookworm": "linux-image-6.12-cloud", "trixie": "linux-image-cloud"},
    "7.3": {"trixie-backports": "linux-image-cloud"},
}
# Debian's own images. With PREEMPT_RT, BPF programs on tracepoints can be preempted.
STOCK = SERIES | {
    "7.3-rt": {"trixie-backports": "linux-image-rt"},
    # The last one that is served with the fault cgroup-rotation-time.
    "6.12.107": {"trixie": "linux-image-6.12.107+deb13-cloud"},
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


def newest_first(a: tuple[Archive, dict[str, str]], b: tuple[Archive, dict[str, str]]) -> int:
    return -1 if is_newer(a[1]["Version"], b[1]["Version"]) else 1


def image_packages(archive: Archive, fields: dict[str, str]) -> list[str]:
    """In newer suites the image's package is a stub: the kernel and its modules have their own."""
    image = [*re.findall(r"linux-image-[^\s,]+", fields["Depends"]), fields["Package"]][0]
    depends = archive.fields(image).get("Depends", "")
    return re.findall(r"linux-(?:binary|modules)-[^\s,]+", depends) or [image]


def stock(name: str, arch: Arch) -> Kernel:
    """Debian's newest kernel of that name, as of when it was first asked for."""

    def fill(root: Path) -> None:
        offers = [
            (Archive(suite, arch), fields)
            for suite, metapackage in STOCK[name].items()
            for fields in Archive(suite, arch).records(f"{metapackage}-{arch.debian}")
        ]
        for archive, fields in sorted(offers, key=cmp_to_key(newest_first)):
            say(f"fetching Linux {fields['Version']} for {arch.name}")
            try:
                archive.extract(image_packages(archive, fields), root)
                return
            except ToolError as error:
                # A mirror's lists and its files are not replaced at the same moment.
                if " 404 " not in str(error):
                    raise
                say("the mirror lists that version, but does not have it")
        raise ToolError(f"the Debian mirror has no Linux {name} for {arch.name}")

    root = cached(f"kernels/{name}-{arch.debian}", fill)
    modules = [*root.glob("lib/modules/*"), *root.glob("usr/lib/modules/*")]
    images = [*root.glob("boot/vmlinuz-*"), *modules[0].glob("vmlinuz")]
    return Kernel(images[0], modules[0])


def source(series: str) -> Path:
    return kernel_build.source(series, SERIES.get(series, ()))


def find(name: str, arch: Arch) -> Kernel:
    """`name` is one of Debian's kernels, or SERIES-VARIANT for one that is built from source."""
    if name in STOCK:
        return stock(name, arch)
    series, _, variant = name.partition("-")
    if series not in (*SERIES, *kernel_build.OLD_RELEASES):
        choices = ", ".join([*STOCK, *kernel_build.OLD_RELEASES])
        raise ToolError(f"unknown kernel {name}: choose from {choices}")
    return Kernel(kernel_build.image(series, variant or "unpatched", arch, SERIES.get(series, ())))
