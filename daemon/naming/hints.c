/* SPDX-License-Identifier: MIT */

/* Keeps the containers that lack a name in lists, by remedy, for the log and for Status. */

#include <utlist.h>

#include "common/log.h"
#include "daemon/naming/hints.h"

#define LOG_INTERVAL_NS (600 * NSEC_PER_SEC)

#define NAMELESS(key, value)                                                 \
	"its runtime's files could not be read, so it has no name; set " key \
	" in [Containers] to " value ", which in a container has to be mounted below HostRoot="

static const struct {
	const char *runtime, *text;
} texts[N_HINT_KINDS] = {
	[HINT_DOCKER] = { "docker", NAMELESS("DockerRoot=", "Docker's data-root") },
	[HINT_PODMAN] = { "podman", NAMELESS("PodmanRoot=", "Podman's graphroot") },
	[HINT_CONTAINERD] = { "containerd",
			      NAMELESS("ContainerdState=", "containerd's state directory") },
	[HINT_CRIO] = { "cri-o", NAMELESS("CrioRunRoot=", "CRI-O's runroot") },
	[HINT_CRI] = { "cri", NAMELESS("ContainerdState= or DockerRoot=",
				       "containerd's state directory or Docker's data-root") },
	[HINT_CGROUP_DRIVERS] = {
		"cri",
		"it is outside its pod's cgroup, so the pod has no counts; give the runtime the "
		"kubelet's cgroup driver, as with SystemdCgroup = true in containerd's config.toml",
	},
	[HINT_SANDBOXED] = {
		"containerd",
		"it runs in its pod's sandbox, under gVisor or Kata, so it has no counts of its own; "
		"name the pod instead",
	},
};

enum hint_kind hint_kind_for_nameless(const char *runtime)
{
	for (enum hint_kind kind = HINT_DOCKER; kind <= HINT_CRI; kind++)
		if (streq(texts[kind].runtime, runtime))
			return kind;
	return HINT_NONE;
}

void hints_set(struct hints *hints, struct hint_entry *entry, enum hint_kind kind, const char *path)
{
	if (kind == entry->kind)
		return;

	if (entry->kind != HINT_NONE) {
		DL_DELETE(hints->kinds[entry->kind].entries, entry);
		hints->kinds[entry->kind].count--;
	}
	*entry = (struct hint_entry){ .path = path, .kind = kind };
	if (kind == HINT_NONE)
		return;

	DL_APPEND(hints->kinds[kind].entries, entry);
	if (hints->kinds[kind].count++ == 0 && now_ns() >= hints->kinds[kind].next_log_ns) {
		hints->kinds[kind].next_log_ns = now_ns() + LOG_INTERVAL_NS;
		log_with(LOG_FIELDS(FIELD_CGROUP(path)), LOG_NOTICE, 0, "container %s: %s", path,
			 texts[kind].text);
	}
}

size_t hints_get(const struct hints *hints, struct naming_hint ret[static N_HINT_KINDS])
{
	size_t n = 0;

	for (enum hint_kind kind = 0; kind < N_HINT_KINDS; kind++)
		if (hints->kinds[kind].entries)
			ret[n++] = (struct naming_hint){
				.runtime = texts[kind].runtime,
				.count = hints->kinds[kind].count,
				.example = hints->kinds[kind].entries->path,
				.hint = texts[kind].text,
			};
	return n;
}
