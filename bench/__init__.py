# SPDX-License-Identifier: MIT
"""The benchmarks of `./run bench`."""
