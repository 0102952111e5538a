# SPDX-License-Identifier: MIT
"""What a program needs in order to start. Unlike ldd, this works for any architecture."""

import struct
from dataclasses import dataclass

PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
DT_NEEDED, DT_STRTAB, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 5, 14, 15, 29


@dataclass(frozen=True)
class Elf:
    machine: int
    interpreter: str | None = None
    soname: str | None = None
    needed: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()


def parse(data: bytes) -> Elf | None:
    """None unless `data` is a whole 64-bit little-endian ELF file."""
    if not data.startswith(b"\x7fELF\x02\x01"):
        return None
    try:
        return parse_headers(data)
    except (struct.error, ValueError, OverflowError):
        return None


def parse_headers(data: bytes) -> Elf:
    def string(offset: int) -> str:
        return data[offset : data.index(0, offset)].decode()

    machine, table, entry_size, entries = struct.unpack_from("<18xH12xQ14xHH", data)
    interpreter = None
    loads: list[tuple[int, int, int]] = []
    dynamic: list[tuple[int, ...]] = []
    for i in range(entries):
        kind, offset, address, size = struct.unpack_from("<I4xQQ8xQ", data, table + i * entry_size)
        if kind == PT_INTERP:
            interpreter = string(offset)
        elif kind == PT_LOAD:
            loads.append((address, size, offset))
        elif kind == PT_DYNAMIC:
            dynamic = list(struct.iter_unpack("<qQ", data[offset : offset + size]))

    def strings(*tags: int) -> list[str]:
        return [
            string(offset + strtab - address + value)
            for strtab in (value for tag, value in dynamic if tag == DT_STRTAB)
            for address, size, offset in loads
            if address <= strtab < address + size
            for tag, value in dynamic
            if tag in tags
        ]

    return Elf(
        machine,
        interpreter,
        next(iter(strings(DT_SONAME)), None),
        tuple(strings(DT_NEEDED)),
        tuple(part for path in strings(DT_RPATH, DT_RUNPATH) for part in path.split(":")),
    )
