# SPDX-License-Identifier: MIT
"""The last commit is built elsewhere, installed with meson, and put to work in a guest."""

import os
import re
import shutil

import pytest

from tests.debian import PATIENCE, check_main_job, package_guest
from tests.harness import wait_until
from tools import packages
from tools.arch import NATIVE
from tools.host import ROOT, call

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout"),
]


@pytest.fixture
def clone(tmp_path):
    packages.require(*packages.BUILD, "git")
    call("git", "clone", ROOT.as_uri(), tmp_path / "clone")
    return tmp_path / "clone"


def manuals_commands():
    """Those up to the installation, which run here, and those after it, which run in the guest."""
    text = (ROOT / "docs/operations.md").read_text().partition("### From source")[2]
    script = re.search(r"```sh\n(.*?)```", text, re.S)[1].replace("sudo ", "")
    return re.fullmatch(r"(.*meson install.*?\n)(.*)", script, re.S).groups()


def build_example(root, prefix):
    """From the installed copy, with only what pkg-config says."""
    [module] = root.glob("**/libcgperf.pc")
    call(
        *(
            "sh",
            "-ec",
            'flags=$(pkg-config --cflags --libs libcgperf); cc -o "$1" "$2" $flags',
            "-",
        ),
        *(f"{root}{prefix}/bin/ipc", f"{root}{prefix}/share/doc/cgperf/examples/ipc.c"),
        env={"PKG_CONFIG_LIBDIR": str(module.parent), "PKG_CONFIG_SYSROOT_DIR": str(root)},
    )


def unpack(root, guest):
    call("tar", "--owner=0", "--group=0", "-C", root, "-cf", f"{root}.tar", *os.listdir(root))
    guest.run("tar -C / -xf -", stdin=root.with_suffix(".tar").read_bytes())


def check_example(guest, command):
    """Whether there is a figure depends on the guest's PMU."""
    assert re.fullmatch(r"(<not supported>|[\d.]+) /\n", guest.run(f"{command} /").stdout)


def test_clone_installs_as_the_manual_says(clone, tmp_path):
    root, (here, there) = tmp_path / "root", manuals_commands()
    call("sh", "-ec", here, cwd=clone, env={"DESTDIR": str(root)})
    shutil.rmtree(clone)
    build_example(root, "/usr/local")

    with package_guest(cpus=1) as guest:
        unpack(root, guest)
        guest.run(f"set -e\n{there}", timeout=PATIENCE)
        check_main_job(guest)
        check_example(guest, "ipc")
        assert "KeepRemovedSec=" in guest.run("man cgperfd.conf").stdout


@pytest.mark.guest(arch=NATIVE.name, fresh=True)
def test_tarball_installs_under_any_prefix(guest, clone, tmp_path):
    root, prefix = tmp_path / "root", "/opt/cgperf"
    call("meson", "setup", "build", cwd=clone)
    call("meson", "dist", "-C", "build", "--no-tests", cwd=clone)
    call("tar", "-xf", *clone.glob("build/meson-dist/*.tar.xz"), cwd=tmp_path)
    shutil.rmtree(clone)

    [source] = tmp_path.glob("cgperf-*")
    options = (f"--prefix={prefix}", "--libdir=lib", "--buildtype=plain", "-Dtests=disabled")
    call("meson", "setup", "build", *options, cwd=source)
    call("meson", "install", "-C", "build", f"--destdir={root}", cwd=source)
    shutil.rmtree(source)
    build_example(root, prefix)

    guest.run("rm /usr/*bin/cgperf* /usr/lib/*/libcgperf*")
    unpack(root, guest)
    guest.run(f"ln -s {prefix}/*bin/* /usr/local/bin")
    guest.daemon()
    exporter = guest.spawn("exec cgperf-exporter")
    wait_until(lambda: exporter.stderr, "the exporter")
    check_main_job(guest)
    check_example(guest, f"LD_LIBRARY_PATH={prefix}/lib ipc")
