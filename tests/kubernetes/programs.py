# SPDX-License-Identifier: MIT
"""Kubernetes's own programs, which Debian does not have, and a Prometheus that can ask them."""

import shutil

import pytest

from tools.host import cached, call, digest, say

PACKAGES = ("etcd", "kubernetes-client=1.34", "kubernetes-node=1.34", "kubernetes-server=1.34")
PACKAGES += ("prometheus",)


def install(directory):
    if not shutil.which("micromamba"):
        pytest.skip("Kubernetes is neither on the PATH, nor is micromamba there to install it")
    say(f"installing {' '.join(PACKAGES)} from conda-forge")
    call("micromamba", "create", "-y", "-p", directory / "env", "-c", "conda-forge", *PACKAGES)


def from_conda(name):
    return cached(f"kubernetes/{digest(PACKAGES)}", install) / f"env/bin/{name}"


def find(name):
    return shutil.which(name) or from_conda(name)
