# SPDX-License-Identifier: MIT
"""What ./run does: install, build, boot guests, lint and test."""
