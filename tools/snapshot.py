# SPDX-License-Identifier: MIT
"""Each kind of guest boots once. Its memory is then saved, and later guests start from there."""

import os
import shlex
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from tools import initramfs, qemu
from tools.channel import Channel
from tools.host import CACHE, cached, digest, locked, say
from tools.kernels import Kernel
from tools.qemu import GuestTimeoutError, Machine, Qemu

BOOT_TIMEOUT = 600
KEPT = 40


def await_migration(process: Qemu) -> None:
    while (status := process.command("query-migrate").get("status")) != "completed":
        if status == "failed":
            raise process.failure("QEMU could not save or restore the guest")
        time.sleep(0.02)


def boot(machine: Machine, directory: Path, kernel: Kernel) -> tuple[Qemu, Channel]:
    process = Qemu(machine, "-kernel", kernel.image, "-initrd", directory / "initramfs")
    try:
        channel = Channel(process.port)
        if not channel.wait(lambda: channel.ready, BOOT_TIMEOUT):
            if channel.closed:
                raise process.ended()
            raise process.failure(f"the guest did not boot in {BOOT_TIMEOUT} s", GuestTimeoutError)
        if trouble := process.kernel_trouble():
            raise process.failure(f"the kernel complained while booting: {trouble}")
    except BaseException:
        process.stop(keep_log=True)
        raise
    return process, channel


def prune() -> None:
    """Keeps those used last. One from before this machine booted will never match again."""
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    with locked(CACHE / "guests"):
        saved = [(path.stat().st_mtime, path) for path in (CACHE / "guests").glob("[!.]*")]
        for rank, (used, directory) in enumerate(sorted(saved, reverse=True)):
            if rank >= KEPT or used < booted:
                shutil.rmtree(directory, ignore_errors=True)


def start(
    machine: Machine, kernel: Kernel, files: Mapping[str, bytes | str]
) -> tuple[Qemu, Channel]:
    """Returns a guest whose agent is waiting for its first request."""
    argv = qemu.arguments(machine)
    stamps = [os.stat(path) for path in (str(kernel.image), shutil.which(argv[0]) or argv[0])]
    # An x86 guest has measured the frequency of this machine's TSC, hence the boot id.
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text()
    contents = [part for entry in sorted(files.items()) for part in entry]
    contents.append(Path(initramfs.__file__).read_bytes())
    key = digest(argv, *contents, boot_id, [(stamp.st_ino, stamp.st_mtime_ns) for stamp in stamps])

    def fill(directory: Path) -> None:
        initramfs.pack(files, directory / "initramfs")
        # A disk would have to be saved along with the memory.
        if machine.devices:
            return
        say(f"booting {machine} for the first time")
        process, _ = boot(machine, directory, kernel)
        try:
            process.command("stop")
            process.command("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
            state = shlex.quote(str(directory / "state"))
            process.command("migrate", uri=f"exec:cat >{state}.new && mv {state}.new {state}")
            await_migration(process)
            deadline = time.monotonic() + 60
            while not (directory / "state").exists():
                if time.monotonic() > deadline:
                    raise process.failure(f"cannot save the guest in {CACHE}: is the disk full?")
                time.sleep(0.02)
        except BaseException:
            process.stop(keep_log=True)
            raise
        process.stop(keep_log=False)
        prune()

    directory = cached(f"guests/{machine.kernel}-{machine.arch}-{key}", fill)
    directory.touch()
    if machine.devices:
        return boot(machine, directory, kernel)

    process = Qemu(
        machine,
        *("-kernel", kernel.image, "-initrd", directory / "initramfs", "-S"),
        *("-incoming", f"exec:cat {shlex.quote(str(directory / 'state'))}"),
    )
    try:
        await_migration(process)
        process.command("cont")
    except BaseException:
        process.stop(keep_log=True)
        raise
    return process, Channel(process.port)
