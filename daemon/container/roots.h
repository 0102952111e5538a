/* SPDX-License-Identifier: MIT */
#pragma once

/* Where the runtimes keep their files. The comments give each one's key in [Containers]. */
struct container_roots {
	char *host;         /* HostRoot=: put before every other path. */
	char *docker;       /* DockerRoot= */
	char *podman;       /* PodmanRoot= */
	char *containerd;   /* ContainerdState= */
	char *crio;         /* CrioRunRoot= */
	char *kubelet_logs; /* KubeletLogs= */
};

#define DEFAULT_HOST_ROOT "/"
#define DEFAULT_DOCKER_ROOT "/var/lib/docker"
#define DEFAULT_PODMAN_ROOT "/var/lib/containers/storage"
#define DEFAULT_CONTAINERD_STATE "/run/containerd"
#define DEFAULT_CRIO_RUN_ROOT "/run/containers/storage"
#define DEFAULT_KUBELET_LOGS "/var/log/containers"
