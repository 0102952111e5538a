# SPDX-License-Identifier: MIT
"""The little that a guest needs in order to boot: busybox, the agent and a few modules."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from tools import apt, packages
from tools.host import ROOT, call
from tools.kernels import Kernel
from tools.payload import BIN, Payload

MERGED = ("bin", "sbin", "lib", "lib64")
DIRECTORIES = ("dev", "etc", "mnt", "proc", "root", "run", "sys", "tmp", "var/log", "var/tmp")
ETC: dict[str, bytes | str] = {
    "/etc/group": b"root:x:0:\nnogroup:x:65534:\n",
    "/etc/hosts": b"127.0.0.1 localhost\n::1 localhost\n",
    "/etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
    "/etc/mtab": "/proc/self/mounts",
    "/var/run": "/run",
}


def contents(project: Payload, kernel: Kernel, modules: Iterable[str]) -> dict[str, bytes | str]:
    """
    What the initramfs holds. The project's own programs change too often to be part of it, and
    are sent to the running guest.
    """
    base = Payload(project.arch)
    top = apt.unpacked("busybox", project.arch) / "package"
    base.add(next(top.glob("**/bin/busybox")), "/usr/bin/busybox")
    # glibc loads these by hand: when a thread exits, and for iconv().
    base.add_library("libgcc_s.so.1", top)
    base.add_library("gconv/gconv-modules", top)
    base.add_library("gconv/UTF-16.so", top)

    files = base.files | ETC
    files |= {
        path: content
        for path, content in project.files.items()
        if path.startswith(project.libdir) and "cgperf" not in path or path == f"{BIN}/guest-agent"
    }
    files["/init"] = (ROOT / "tools/agent/init.sh").read_bytes()
    for i, (name, data) in enumerate(kernel.load_order(modules).items()):
        files[f"/modules/{i:03}-{name}.ko"] = data
    return files


def pack(files: Mapping[str, bytes | str], archive: Path) -> None:
    """Writes files, and links (given as their target), with /usr merged as on Debian."""
    merged = {f"/usr{p}" if p.split("/")[1] in MERGED else p: data for p, data in files.items()}
    merged |= {f"/{name}": f"usr/{name}" for name in MERGED}
    packages.require("cpio")

    with tempfile.TemporaryDirectory() as top:
        parents = [Path(path).parent for path in merged]
        for directory in (*DIRECTORIES, *(f"usr/{name}" for name in MERGED), *parents):
            Path(f"{top}/{directory}").mkdir(parents=True, exist_ok=True)
        for path, content in merged.items():
            if isinstance(content, str):
                Path(top + path).symlink_to(content)
            else:
                Path(top + path).write_bytes(content)
        script = 'chmod -R 755 . && find . | cpio --create --format=newc --owner=0:0 --file="$0"'
        call("sh", "-c", script, archive, cwd=Path(top))
