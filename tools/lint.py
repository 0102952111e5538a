# SPDX-License-Identifier: MIT
"""./run lint: formatters, linters and the type checker."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tools import build, packages
from tools.arch import NATIVE
from tools.host import CACHE, CPUS, ROOT, ToolError, call, digest, locked, walk
from tools.tally import Tally, report

TYPED = ("tools", "bench", "examples")
DRIVER = Path("tests/pmu")
BPF_FLAGS = ("-target", "bpf", "-O2", f"-I{ROOT}", f"-I/usr/include/{NATIVE.triplet}")
# Generated headers are named from the build directory, and so do not match.
OWN_HEADERS = rf"^(\.\./\.\.|{re.escape(str(ROOT))})/"
# The analyzer spends most of its time on the few functions that use up its default of 225,000.
ANALYZER_LIMIT = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000")


def is_shell(path: Path) -> bool:
    with (ROOT / path).open("rb") as file:
        shebang = re.match(rb"#!.*\b(ba)?sh\b", file.readline(100))
    return path.suffix in (".sh", ".bash") or bool(shebang)


def problems(*argv: str | Path) -> str:
    """What a linter said, if it failed."""
    result = subprocess.run(
        argv, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False
    )
    if result.returncode == 0:
        return ""
    return result.stdout + result.stderr or f"{argv[0]}: exit status {result.returncode}"


def with_headers(path: Path, found: dict[Path, bytes]) -> dict[Path, bytes]:
    if path not in found and (ROOT / path).is_file():
        found[path] = (ROOT / path).read_bytes()
        for name in re.findall(rb'#\s*include\s*["<]([^">]+)', found[path]):
            for directory in (Path(), Path("include"), path.parent):
                with_headers(Path(os.path.normpath(directory / os.fsdecode(name))), found)
    return found


def compile_flags(path: Path, directory: Path) -> tuple[str, ...]:
    """The build in `directory` has no command for BPF programs and examples."""
    if path.name.endswith(".bpf.c"):
        return ("--", *BPF_FLAGS)
    if path.parts[0] == "examples":
        return ("--", f"-I{ROOT}/include")
    return ("-p", str(directory))


def clang_tidy(files: Sequence[Path]) -> str:
    """Remembers what has passed: a file is checked again when it or one of its headers changes."""
    directory = build.sanitized()
    version = call("clang-tidy-19", "--version") + Path(__file__).read_text()
    (CACHE / "lint").mkdir(parents=True, exist_ok=True)

    def check(path: Path) -> str:
        configs = [ROOT / parent / ".clang-tidy" for parent in path.parents]
        settings = [config.read_text() for config in configs if config.exists()]
        stamp = CACHE / "lint" / digest(version, settings, with_headers(path, {}))
        if stamp.exists():
            return ""
        found = problems(
            *("clang-tidy-19", "--quiet", f"--header-filter={OWN_HEADERS}", path),
            *(f"--extra-arg={flag}" for flag in ANALYZER_LIMIT),
            *compile_flags(path, directory),
        )
        if not found:
            stamp.touch()
        return re.sub(r"(?m)^\d+ warnings? generated\.\n", "", found)

    with ThreadPoolExecutor(CPUS) as pool:
        return "".join(pool.map(check, files))


def find_ruff() -> str | None:
    """Debian does not package ruff, so it may have to be installed into the cache."""
    prefix = CACHE / "ruff"
    ruff = prefix / "bin/ruff"
    # A version manager's shim may be on the PATH with nothing behind it.
    if (found := shutil.which("ruff")) and not problems(found, "--version"):
        return found
    with locked(prefix):
        if not ruff.exists() and shutil.which("micromamba"):
            shutil.rmtree(prefix, ignore_errors=True)
            problems("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "ruff")
        if not ruff.exists():
            with suppress(ToolError):
                packages.require("python3-venv")
                call(sys.executable, "-m", "venv", "--clear", prefix)
                call(prefix / "bin/pip", "install", "ruff")
    return str(ruff) if ruff.exists() else None


def check_c(files: Sequence[Path], fix: bool) -> Tally:
    mode = ("-i",) if fix else ("--dry-run", "--Werror")
    tally = report("clang-format", problems("clang-format-19", *mode, *files))
    # Only a kernel's own build can compile a driver, and it does so with warnings on.
    sources = [path for path in files if path.suffix == ".c" and not path.is_relative_to(DRIVER)]
    if sources:
        tally += report("clang-tidy", clang_tidy(sources))
    return tally


def check_python(files: Sequence[Path], fix: bool) -> Tally:
    if ruff := find_ruff():
        check = (ruff, "check", "--quiet", "--output-format=concise", *["--fix"] * fix)
        tally = report("ruff format", problems(ruff, "format", *["--diff"] * (not fix), *files))
        tally += report("ruff check", problems(*check, *files))
    else:
        reason = "ruff is not on the PATH, and neither micromamba nor pip could install it"
        if os.environ.get("CI") == "true":
            tally = report("ruff", reason)
        else:
            print(f"SKIPPED ruff: {reason}")
            tally = Tally(skipped=1)
    if typed := [path for path in files if path.parts[0] in TYPED]:
        tally += report("mypy", problems(sys.executable, "-m", "mypy", *typed))
    return tally


def check_page(path: Path) -> str:
    """scdoc checks the source, and mandoc what it makes of that."""
    script = 'page=$(scdoc <"$1") && printf "%s\\n" "$page" | mandoc -T lint -W error'
    return (found := problems("sh", "-c", script, "sh", path)) and f"{path}: {found}"


def check_licences(files: Sequence[Path]) -> str:
    return "".join(
        f"{path}: no SPDX-License-Identifier line at the top\n"
        for path in files
        if (head := (ROOT / path).read_bytes()[:300]) and b"SPDX-License-Identifier: " not in head
    )


def lint(tops: Sequence[Path] = (ROOT,), *, fix: bool = False) -> Tally:
    packages.require(*packages.LINT)
    files = [path for top in tops for path in walk(top)]
    c = [path for path in files if path.suffix in (".c", ".h")]
    python = [path for path in files if path.suffix == ".py"]
    shell = [path for path in files if is_shell(path)]
    meson = [path for path in files if path.name == "meson.build"]
    pages = [path for path in files if path.suffix == ".scd"]
    zsh = [path for path in files if path.suffix == ".zsh"]

    tally = report("licence lines", check_licences([*c, *python, *shell, *meson, *pages, *zsh]))
    if pages:
        tally += report("man pages", "".join(map(check_page, pages)))
    if zsh:
        tally += report("zsh", "".join(problems("zsh", "--no-exec", path) for path in zsh))
    if shell:
        tally += report("shellcheck", problems("shellcheck", "--external-sources", *shell))
    if python:
        tally += check_python(python, fix)
    if c:
        tally += check_c(c, fix)
    return tally


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files, then check them")
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="or a directory")
    options = parser.parse_intermixed_args(argv)
    tops = [path.resolve() for path in options.files]
    for top in tops:
        if not top.exists() or not top.is_relative_to(ROOT):
            parser.error(f"{top} is not in the checkout")

    tally = lint(tops or [ROOT], fix=options.fix)
    print(tally)
    return 1 if tally.failed else 0
