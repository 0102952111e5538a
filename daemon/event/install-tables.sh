#!/bin/sh
# SPDX-License-Identifier: MIT
#
# install-tables.sh SOURCE DIRECTORY
#
# Installs perf's tables of events and metrics, for meson. SOURCE is a tarball or a tree of Linux's
# source, or its directory tools/perf/pmu-events/arch.

set -eu
arch=tools/perf/pmu-events/arch
source=$1
target=${DESTDIR:-}$2

mkdir -p "$target"
if [ -f "$source" ]; then
	tar -xf "$source" -C "$target" --no-same-owner --strip-components=5 \
		--wildcards "*/$arch/x86" "*/$arch/arm64"
else
	[ ! -d "$source/$arch" ] || source=$source/$arch
	cp -R "$source/x86" "$source/arm64" "$target"
fi
chmod -R u=rwX,go=rX "$target"
