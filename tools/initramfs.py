# SPDX-License-Identifier: MIT
"""The little that a guest needs in order to boot: busybox, the agent and a few modules."""

import stat
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from tools import apt
from tools.host import ROOT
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


def cpio(files: Mapping[str, bytes | str], directories: Iterable[str] = ()) -> bytes:
    """A "newc" archive of files, links (given as their target) and the directories above them."""
    parents = {str(parent) for path in files for parent in PurePosixPath(path).parents}
    for directory in map(PurePosixPath, directories):
        parents |= {str(directory), *map(str, directory.parents)}
    entries = [(path, stat.S_IFDIR | 0o755, b"") for path in sorted(parents - {"/"})]
    for path, content in sorted(files.items()):
        if isinstance(content, str):
            entries.append((path, stat.S_IFLNK | 0o777, content.encode()))
        else:
            entries.append((path, stat.S_IFREG | 0o755, content))

    archive = bytearray()
    for inode, (path, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        name = path.lstrip("/").encode() + b"\0"
        header = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
        archive += b"070701" + b"".join(b"%08x" % number for number in header) + name
        archive += bytes(-len(archive) % 4)
        archive += data
        archive += bytes(-len(archive) % 4)
    return bytes(archive)


def contents(project: Payload, kernel: Kernel, modules: Iterable[str]) -> dict[str, bytes | str]:
    """
    What the initramfs holds. The project's own programs change too often to be part of it, and
    are sent to the running guest.
    """
    base = Payload(project.arch)
    top = apt.unpacked("busybox", project.arch) / "package"
    base.add(next(top.glob("**/bin/busybox")), "/usr/bin/busybox")
    # glibc loads this by hand when a thread exits.
    base.add_library("libgcc_s.so.1", top)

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


def archive(files: Mapping[str, bytes | str]) -> bytes:
    """Packs the files with /usr merged, as on Debian."""
    merged = {f"/usr{p}" if p.split("/")[1] in MERGED else p: data for p, data in files.items()}
    merged |= {f"/{name}": f"usr/{name}" for name in MERGED}
    return cpio(merged, [f"/{name}" for name in DIRECTORIES] + [f"/usr/{name}" for name in MERGED])
