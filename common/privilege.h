/* SPDX-License-Identifier: MIT */
#pragma once

/* Its members may read every cgroup, from the daemon and from the exporter. */
#define PRIVILEGED_GROUP "cgperf"
