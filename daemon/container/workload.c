/* SPDX-License-Identifier: MIT */

#include <utlist.h>

#include "common/escape.h"
#include "common/log.h"
#include "daemon/container/workload.h"

/* Files are looked for again after half as long as they have been missing, within these bounds. */
#define RETRY_MIN_NS (20 * NSEC_PER_MSEC)
#define RETRY_MAX_NS (60 * NSEC_PER_SEC)

/* How long to go on when some of the names are known, and when the cgroup has gone. */
#define PATIENCE_PART_NS (60 * NSEC_PER_SEC)
#define PATIENCE_REMOVED_NS (5 * NSEC_PER_SEC)

struct workload {
	struct workload_context *context;
	struct workload_place place;
	void *userdata;

	const struct form *form;
	const char *runtime;
	char *id;
	struct metadata metadata;
	bool confirmed;
	bool recalled; /* Its names are an earlier daemon's. */
	struct hold id_hold, name_hold;

	/* While its files are looked for. */
	struct workload *prev, *next;
	struct lookup *lookup;
	sd_event_source *retry;
	uint64_t since_ns, give_up_ns;

	/* What workload_describe() points to. */
	union {
		struct cgperf_container container;
		struct cgperf_pod pod;
	} view;
};

static bool is_trusted(const struct workload *workload)
{
	return workload->place.creator == 0 && !workload->place.nested;
}

bool workload_is_pod(const struct workload *workload)
{
	return workload && workload->confirmed && (workload->form->flags & FORM_POD);
}

bool workload_is_container(const struct workload *workload)
{
	return workload && workload->confirmed && !(workload->form->flags & FORM_POD);
}

static void release_claims(struct workload *workload)
{
	claims_release(&workload->context->claims, &workload->id_hold);
	claims_release(&workload->context->claims, &workload->name_hold);
}

/* Users choose names freely, and many will choose "web", so only root's are reserved. */
static int take_claims(struct workload *workload)
{
	struct claims *claims = &workload->context->claims;
	int r = 0;

	if (!workload->confirmed || workload->place.nested)
		return 0;

	if (!workload->id_hold.claim)
		r = claims_take(claims, workload->id, workload->place.creator, &workload->id_hold);
	if (r >= 0 && !workload->name_hold.claim && workload->metadata.name && is_trusted(workload))
		r = claims_take(claims, workload->metadata.name, 0, &workload->name_hold);
	return r;
}

static void update_view(struct workload *workload)
{
	const struct metadata *m = &workload->metadata;

	if (workload->form->flags & FORM_POD)
		workload->view.pod = (struct cgperf_pod){ workload->id, m->name, m->pod_namespace };
	else
		workload->view.container = (struct cgperf_container){
			workload->runtime, workload->id, m->name,
			m->image,          m->pod,       m->pod_namespace,
		};
}

static void stop_looking(struct workload *workload)
{
	pool_cancel(workload->context->pool, TAKE_PTR(workload->lookup));
	workload->retry = sd_event_source_disable_unref(workload->retry);
	if (workload->prev)
		DL_DELETE(workload->context->unnamed, workload);
	workload->prev = NULL;
}

/* A pod has no files of its own, so it is named by the first of its containers to know. */
static int learn(struct workload *workload, const struct answer *answer)
{
	struct workload *pod = workload->place.parent;
	int r;

	workload->confirmed = true;
	workload->runtime = answer->runtime ?: workload->runtime;
	r = metadata_merge(&workload->metadata, &answer->metadata);
	update_view(workload);
	workload->context->learnt(workload->userdata);

	if (r >= 0 && workload_is_pod(pod)) {
		r = metadata_merge(&pod->metadata,
				   &(struct metadata){
					   .name = workload->metadata.pod,
					   .pod_namespace = workload->metadata.pod_namespace,
				   });
		update_view(pod);
		pod->context->learnt(pod->userdata);
	}
	return r < 0 ? r : take_claims(workload);
}

/* Five strings, which are empty where unknown. */
void workload_save(const struct workload *workload, struct buffer *out)
{
	const struct metadata *m = &workload->metadata;
	const char *const fields[] = { workload->runtime, m->name, m->image, m->pod,
				       m->pod_namespace };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		buffer_puts(out, fields[i] ?: "");
		buffer_putc(out, '\0');
	}
}

int workload_recall(struct workload *workload, const char *saved, const char *end)
{
	struct answer answer = { 0 };
	struct metadata *m = &answer.metadata;
	char *runtime,
		**const fields[] = { &runtime, &m->name, &m->image, &m->pod, &m->pod_namespace };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *nul = memchr(saved, '\0', (size_t)(end - saved));

		if (!nul || !utf8_is_valid(saved))
			return -EBADMSG;
		*fields[i] = nul > saved ? (char *)saved : NULL;
		saved = nul + 1;
	}

	answer.runtime = runtime ? form_find_runtime(runtime) : NULL;
	workload->recalled = true;
	return learn(workload, &answer);
}

static int ask(struct workload *workload, uint64_t not_before_ns);

static int on_retry(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct workload *workload = userdata;

	if (ask(workload, usec * NSEC_PER_USEC) < 0) {
		log_oom();
		stop_looking(workload);
	}
	return 0;
}

static int schedule_retry(struct workload *workload)
{
	uint64_t now = now_ns(), delay = (now - workload->since_ns) / 2;

	if (now >= workload->give_up_ns) {
		stop_looking(workload);
		return 0;
	}

	/* The slack lets retries share a wake-up, and with it one look at each shared file. */
	delay = MIN(MAX(delay, RETRY_MIN_NS), RETRY_MAX_NS) / NSEC_PER_USEC;
	return sd_event_add_time(workload->context->loop, &workload->retry, CLOCK_MONOTONIC,
				 now / NSEC_PER_USEC + delay / 2, delay / 2, on_retry, workload);
}

static void on_answer(struct answer *answer, void *userdata)
{
	struct workload *workload = userdata;
	bool was_confirmed = workload->confirmed;
	int r = 0;

	workload->lookup = NULL;
	if (answer->outcome == FOUND_ALL && workload->recalled && !workload->form->name) {
		/* It may have been renamed. */
		claims_release(&workload->context->claims, &workload->name_hold);
		metadata_clear(&workload->metadata);
	}
	if (answer->outcome != FOUND_NOTHING)
		r = learn(workload, answer);
	if (answer->outcome == FOUND_PART)
		workload->give_up_ns = MIN(workload->give_up_ns, now_ns() + PATIENCE_PART_NS);

	if (r >= 0 && answer->outcome != FOUND_ALL)
		r = schedule_retry(workload);
	if (r < 0)
		log_with(LOG_FIELDS(FIELD_CONTAINER(workload->id)), LOG_WARNING, r,
			 "cannot name container %s: %m", workload->id);
	if (r < 0 || answer->outcome == FOUND_ALL)
		stop_looking(workload);

	if (workload->confirmed && !was_confirmed)
		workload->context->confirmed(workload->userdata);
}

static int ask(struct workload *workload, uint64_t not_before_ns)
{
	const struct question question = {
		.owner = workload->place.creator,
		.sources = workload->form->sources,
		.id = workload->id,
		.containerd_namespace = workload->form->flags & FORM_IN_NAMESPACE
						? workload->place.parent_name
						: NULL,
		.not_before_ns = not_before_ns,
	};

	workload->retry = sd_event_source_disable_unref(workload->retry);
	return pool_ask(workload->context->pool, &question, on_answer, workload, &workload->lookup);
}

static int start_looking(struct workload *workload)
{
	workload->since_ns = now_ns();
	workload->give_up_ns = UINT64_MAX;
	if (workload->place.creator == 0)
		workload->context->newest_ns = workload->since_ns;
	DL_APPEND(workload->context->unnamed, workload);
	return ask(workload, workload->since_ns);
}

DEFINE_CLEANUP(struct workload *, workload_free)

int workload_new(struct workload_context *context, struct recognition *recognition,
		 const struct workload_place *place, void *userdata, struct workload **ret)
{
	_cleanup_free_ char *id = TAKE_PTR(recognition->id), *name = TAKE_PTR(recognition->name);
	_cleanup_(workload_freep) struct workload *workload = malloc(sizeof(*workload));
	const struct form *form = recognition->form;
	int r;

	if (!workload)
		return -ENOMEM;
	*workload = (struct workload){
		.context = context,
		.place = *place,
		.userdata = userdata,
		.form = form,
		.runtime = form->runtime,
		.id = TAKE_PTR(id),
		.metadata.name = TAKE_PTR(name),

		/* A user's word is not enough: their runtime's files have to bear it out. */
		.confirmed =
			!(form->flags & FORM_NEEDS_FILES) && (place->creator == 0 || place->nested),
	};
	update_view(workload);

	/* The files of a nested runtime are out of reach, and the host's are not about it. */
	r = take_claims(workload);
	if (r >= 0 && form->sources != 0 && !place->nested && place->creator != CREATOR_ANYONE)
		r = start_looking(workload);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(workload);
	return 0;
}

void workload_free(struct workload *workload)
{
	if (!workload)
		return;
	stop_looking(workload);
	release_claims(workload);
	metadata_clear(&workload->metadata);
	free(workload->id);
	free(workload);
}

void workload_set_removed(struct workload *workload)
{
	workload->give_up_ns = MIN(workload->give_up_ns, now_ns() + PATIENCE_REMOVED_NS);
}

void workload_set_nested(struct workload *workload)
{
	stop_looking(workload);
	release_claims(workload);
	workload->place.nested = true;
	workload->confirmed = !(workload->form->flags & FORM_NEEDS_FILES);
	workload->runtime = workload->form->runtime;
	if (!workload->form->name)
		metadata_clear(&workload->metadata);
	update_view(workload);
}

void workload_retry_all(struct workload_context *context)
{
	uint64_t now = now_ns();
	struct workload *workload, *next;

	DL_FOREACH_SAFE(context->unnamed, workload, next) {
		pool_cancel(context->pool, TAKE_PTR(workload->lookup));
		on_retry(NULL, now / NSEC_PER_USEC, workload);
	}
}

/* Checked each time, because the rightful owner may come later than the copy. */
static bool may_show(const struct workload *workload, enum audience audience)
{
	const struct claims *claims = &workload->context->claims;

	if (!workload->confirmed)
		return false;
	if (is_trusted(workload) || audience == AUDIENCE_TENANT)
		return true;
	if (!workload->place.nested)
		return workload->id_hold.claim &&
		       !claims_conflict(claims, workload->id, workload->place.creator);

	/* Every name here was taken from the path. */
	return !claims_conflict(claims, workload->id, 0) &&
	       !(workload->metadata.name && claims_conflict(claims, workload->metadata.name, 0));
}

/* A container that does not know its pod's name, as with ECS and Slurm, has it from the pod. */
static struct cgperf_container container_view(const struct workload *workload)
{
	struct cgperf_container view = workload->view.container;
	const struct workload *pod = workload->place.parent;

	if (!view.pod && is_trusted(workload) && workload_is_pod(pod)) {
		view.pod = pod->view.pod.name;
		view.pod_namespace = pod->view.pod.pod_namespace;
	}
	return view;
}

bool workload_describe(struct workload *workload, enum audience audience,
		       struct cgperf_cgroup *cgroup)
{
	if (!may_show(workload, audience))
		return false;

	if (workload_is_pod(workload)) {
		cgroup->kind = "pod";
		cgroup->pod = &workload->view.pod;
	} else {
		workload->view.container = container_view(workload);
		cgroup->kind = "container";
		cgroup->container = &workload->view.container;
	}
	return true;
}

/* If target starts with "PART/", returns what follows. Takes NULL for either. */
static const char *after_part(const char *target, const char *part)
{
	const char *rest = target && part ? startswith(target, part) : NULL;

	return rest && rest[0] == '/' ? rest + 1 : NULL;
}

static bool is(const char *target, const char *name)
{
	return target && name && streq(target, name);
}

static bool is_named(const struct workload *workload, const char *target)
{
	const char *name = workload->metadata.name;
	struct cgperf_container view;

	if (is(target, workload->id) || is(target, name))
		return true;
	if (workload_is_pod(workload))
		return is(after_part(target, workload->metadata.pod_namespace), name);

	view = container_view(workload);
	return is(after_part(after_part(target, view.pod_namespace), view.pod), name);
}

enum identity_match workload_match(const struct workload *workload, enum audience audience,
				   const char *target)
{
	/* An id that is made of names, like a machine's, has no prefixes: "web" is not "web2". */
	bool has_prefixes = !workload->form->name || (workload->form->flags & FORM_RANDOM_ID);
	bool exact = is_named(workload, target);

	if (!(exact || (has_prefixes && startswith(workload->id, target))) ||
	    !may_show(workload, audience))
		return MATCH_NONE;
	if (is_trusted(workload))
		return exact ? MATCH_EXACT : MATCH_PREFIX;
	return exact ? MATCH_TENANT_EXACT : MATCH_TENANT_PREFIX;
}
