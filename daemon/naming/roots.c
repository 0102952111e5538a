/* SPDX-License-Identifier: MIT */

/* Copies the settings of [Containers], with their defaults. */

#include "daemon/naming/roots.h"
#include "common/util.h"

int container_roots_copy(const struct container_roots *roots, struct container_roots *ret)
{
	struct container_roots copy = {
		.host = strdup(roots->host ?: DEFAULT_HOST_ROOT),
		.docker = strdup(roots->docker ?: DEFAULT_DOCKER_ROOT),
		.podman = strdup(roots->podman ?: DEFAULT_PODMAN_ROOT),
		.containerd = strdup(roots->containerd ?: DEFAULT_CONTAINERD_STATE),
		.crio = strdup(roots->crio ?: DEFAULT_CRIO_RUN_ROOT),
		.kubelet_logs = strdup(roots->kubelet_logs ?: DEFAULT_KUBELET_LOGS),
	};

	if (!copy.host || !copy.docker || !copy.podman || !copy.containerd || !copy.crio ||
	    !copy.kubelet_logs) {
		container_roots_clear(&copy);
		return -ENOMEM;
	}
	*ret = copy;
	return 0;
}

void container_roots_clear(struct container_roots *roots)
{
	free(roots->host);
	free(roots->docker);
	free(roots->podman);
	free(roots->containerd);
	free(roots->crio);
	free(roots->kubelet_logs);
	*roots = (struct container_roots){ 0 };
}
