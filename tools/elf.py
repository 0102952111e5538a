# SPDX-License-Identifier: MIT
"""What a program needs in order to start. Unlike ldd, this works for any architecture."""

import importlib
import io
from dataclasses import dataclass
from functools import cache
from typing import Any

from tools import packages


@dataclass(frozen=True)
class Elf:
    machine: str
    interpreter: str | None
    soname: str | None
    needed: tuple[str, ...]
    runpath: tuple[str, ...]


@cache
def elffile() -> Any:
    """pyelftools is imported late, because ./run may have to install it first."""
    packages.require("python3-pyelftools")
    return importlib.import_module("elftools.elf.elffile")


def parse(data: bytes) -> Elf | None:
    """None unless `data` is a whole ELF file."""
    try:
        file = elffile().ELFFile(io.BytesIO(data))
        segments = {segment["p_type"]: segment for segment in file.iter_segments()}
        tags = list(segments["PT_DYNAMIC"].iter_tags()) if "PT_DYNAMIC" in segments else []
        interpreter = segments["PT_INTERP"].get_interp_name() if "PT_INTERP" in segments else None
    except elffile().ELFError:
        return None

    def strings(*names: str) -> tuple[str, ...]:
        return tuple(getattr(tag, name) for tag in tags for name in names if hasattr(tag, name))

    runpath = tuple(part for path in strings("rpath", "runpath") for part in path.split(":"))
    soname = next(iter(strings("soname")), None)
    return Elf(file["e_machine"], interpreter, soname, strings("needed"), runpath)
