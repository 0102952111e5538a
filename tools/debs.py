# SPDX-License-Identifier: MIT
"""The project's Debian packages, built from the working tree. They are installed only in guests."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from tools import packages, pmu_events
from tools.host import BUILD, ROOT, ToolError, call, debian_suite, digest, locked, say, walk

DIRECTORY = BUILD / "debian"
SOURCE = DIRECTORY / "cgperf"

# ./run test runs the unit tests itself, and has perf's tables in its cache.
OPTIONS = {
    "DEB_BUILD_OPTIONS": "nocheck noautodbgsym",
    "DEB_BUILD_PROFILES": "nocheck pkg.cgperf.local-tables",
}


def sources() -> list[Path]:
    """The harness is left out, so that a change to a test costs no packages."""
    return [path for path in walk(ROOT) if path.suffix != ".py" or path.parts[0] == "examples"]


def stage(files: Iterable[Path]) -> None:
    """Copies the files with their times. The objects stay unless the rules have changed."""
    rules = SOURCE / "debian/rules"
    same_rules = rules.exists() and rules.read_bytes() == (ROOT / "debian/rules").read_bytes()
    for entry in [*DIRECTORY.glob("*_*"), *SOURCE.glob("*")]:
        if entry.is_file():
            entry.unlink()
        elif not (same_rules and entry.name.startswith("obj-")):
            shutil.rmtree(entry)
    for path in files:
        (SOURCE / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / path, SOURCE / path)


def build() -> list[Path]:
    """Returns the .deb files, which are made anew only if a source has changed."""
    if not debian_suite():
        raise ToolError("the project's Debian packages can be built only on Debian")
    packages.require(*packages.BUILD, "build-essential", "debhelper")

    files, stamp = sources(), DIRECTORY / "stamp"
    key = digest(files, *((ROOT / path).read_bytes() for path in files))
    with locked(DIRECTORY):
        if not stamp.exists() or stamp.read_text() != key:
            say("building the Debian packages")
            stamp.unlink(missing_ok=True)
            stage(files)
            # What a build in the checkout itself may have left in debian/.
            call("dh_clean", cwd=SOURCE)
            env = OPTIONS | {"PMU_EVENTS": str(pmu_events.directory())}
            call("dpkg-buildpackage", "-b", "--no-pre-clean", "--no-sign", cwd=SOURCE, env=env)
            stamp.write_text(key)
        return sorted(DIRECTORY.glob("*.deb"))


def field(deb: Path, name: str) -> str:
    return call("dpkg-deb", "--field", deb, name).strip()


def dependencies(debs: Iterable[Path]) -> set[str]:
    """The other packages that they need; of alternatives, the first."""
    depends = {field(deb, "Package"): field(deb, "Depends") for deb in debs}
    return set(re.findall(r"(?:^|, )([^\s,]+)", ", ".join(depends.values()))) - set(depends)
