/* SPDX-License-Identifier: MIT */

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "common/log.h"
#include "daemon/container/pool.h"

#define ROOT_THREADS_MAX 4  /* One, and another for each that is stuck. */
#define USER_THREADS_MAX 64 /* One for each user. */
#define THREAD_STACK_SIZE (256 << 10)
#define USER_REST_FACTOR 9 /* A user's files get a tenth of a CPU at most. */

#define MANY_LOOKUPS 32
#define BATCH_NS (2 * NSEC_PER_MSEC)
#define STUCK_NS NSEC_PER_SEC
#define IDLE_NS (120 * NSEC_PER_SEC) /* Longer than between retries, to keep what was parsed. */
#define EXIT_WAIT_NS (100 * NSEC_PER_MSEC)
#define COMPLAINT_INTERVAL_NS (600 * NSEC_PER_SEC)

struct lookup {
	struct lookup *prev, *next;
	struct lookup **list; /* The one that it is in. NULL while a thread has it. */
	struct question question;
	struct answer answer;
	lookup_handler handler; /* NULL once cancelled. */
	void *userdata;
	char strings[];
};

/* One owner's questions. */
struct lane {
	struct lane *prev, *next;
	struct pool *pool;
	uid_t owner;
	struct lookup *queue;
	pthread_cond_t wake;
	unsigned int n_threads, n_busy;
	uint64_t progress_ns;
};

struct pool {
	/* The event loop's alone. */
	sd_event_source *dispatch_source, *stuck_source, *answer_source;
	size_t n_root_lookups;
	uint64_t next_complaint_ns;

	pthread_mutex_t lock;
	struct container_roots roots;
	unsigned int roots_version;
	struct lookup *asked, *answered;
	struct lane *lanes;
	unsigned int n_threads, n_user_threads;
	int answer_fd;
	bool stopping;
	bool abandoned; /* The last thread to leave frees the pool. */
	pthread_cond_t thread_left;
};

static struct pool *lock(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	return pool;
}

static void unlock(struct pool *pool)
{
	pthread_mutex_unlock(&pool->lock);
}

DEFINE_CLEANUP(struct pool *, unlock)
#define LOCK_SCOPE(p) _cleanup_(unlockp) __attribute__((unused)) struct pool *locked = lock(p)

static struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NSEC_PER_SEC), (long)(ns % NSEC_PER_SEC) };
}

/* Returns false once the deadline has passed. */
static bool wait_until(struct pool *pool, pthread_cond_t *condition, uint64_t deadline_ns)
{
	struct timespec deadline = to_timespec(deadline_ns);

	return pthread_cond_clockwait(condition, &pool->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static void lookup_move(struct lookup *lookup, struct lookup **list)
{
	if (lookup->list)
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in that list
		DL_DELETE(*lookup->list, lookup);
	if (list)
		DL_APPEND(*list, lookup);
	lookup->list = list;
}

static void lookup_free(struct lookup *lookup)
{
	lookup_move(lookup, NULL);
	answer_clear(&lookup->answer);
	free(lookup);
}

static void lane_free(struct lane *lane)
{
	DL_DELETE(lane->pool->lanes, lane);
	pthread_cond_destroy(&lane->wake);
	free(lane);
}

static void pool_destroy(struct pool *pool)
{
	struct lane *lane, *next;

	DL_FOREACH_SAFE(pool->lanes, lane, next)
		lane_free(lane);
	container_roots_clear(&pool->roots);
	closep(&pool->answer_fd);
	pthread_cond_destroy(&pool->thread_left);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

/* The threads. They hold the lock except while they are at the files. */

static uint64_t thread_cpu_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ts);
	return (uint64_t)ts.tv_sec * NSEC_PER_SEC + (uint64_t)ts.tv_nsec;
}

/* NULL means that the thread should leave. */
static struct lookup *next_lookup(struct lane *lane, uint64_t rest_ns)
{
	struct pool *pool = lane->pool;
	uint64_t start = now_ns();

	while (!pool->stopping && rest_ns > 0 && wait_until(pool, &lane->wake, start + rest_ns))
		continue;

	while (!pool->stopping && !lane->queue) {
		bool crowded = lane->owner != 0 && pool->n_user_threads > USER_THREADS_MAX / 2;

		if (crowded || !wait_until(pool, &lane->wake, start + IDLE_NS))
			break;
	}
	return pool->stopping ? NULL : lane->queue;
}

static void answer_lookup(struct lane *lane, struct finder *finder, struct lookup *lookup)
{
	struct pool *pool = lane->pool;

	lookup_move(lookup, NULL);
	lane->progress_ns = now_ns();
	lane->n_busy++;
	unlock(pool);

	if (finder)
		finder_ask(finder, &lookup->question, &lookup->answer);

	lock(pool);
	lane->n_busy--;
	if (!lookup->handler) {
		lookup_free(lookup);
		return;
	}
	if (!pool->answered)
		eventfd_write(pool->answer_fd, 1);
	lookup_move(lookup, &pool->answered);
}

static void *thread_main(void *userdata)
{
	struct lane *lane = userdata;
	struct pool *pool = lock(lane->pool);
	unsigned int roots_version = 0;
	struct finder *finder = NULL;
	struct lookup *lookup;
	uint64_t rest_ns = 0;
	bool is_last;

	while ((lookup = next_lookup(lane, rest_ns))) {
		uint64_t cpu_ns = lane->owner != 0 ? thread_cpu_ns() : 0;

		if (!finder || roots_version != pool->roots_version) {
			finder_free(TAKE_PTR(finder));
			roots_version = pool->roots_version;
			(void)finder_new(&pool->roots, lane->owner, &finder);
		}
		answer_lookup(lane, finder, lookup);
		if (lane->owner != 0)
			rest_ns = (thread_cpu_ns() - cpu_ns) * USER_REST_FACTOR;
	}

	finder_free(finder);
	lane->n_threads--;
	pool->n_threads--;
	pool->n_user_threads -= lane->owner != 0;
	is_last = pool->abandoned && pool->n_threads == 0;
	pthread_cond_signal(&pool->thread_left);
	unlock(pool);

	if (is_last)
		pool_destroy(pool);
	return NULL;
}

/* The event loop's side. */

static bool lane_needs_thread(const struct lane *lane)
{
	if (lane->owner != 0)
		return lane->n_threads == 0 && lane->pool->n_user_threads < USER_THREADS_MAX;
	return lane->n_threads == 0 ||
	       (lane->n_busy == lane->n_threads && lane->n_threads < ROOT_THREADS_MAX &&
		now_ns() - lane->progress_ns >= STUCK_NS);
}

static void lane_start_thread(struct lane *lane)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int r;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	r = pthread_attr_setsigmask_np(&attributes, &all)
		    ?: pthread_create(&thread, &attributes, thread_main, lane);
	pthread_attr_destroy(&attributes);
	if (r != 0) {
		log_full(LOG_DEBUG, r, "cannot start a thread to read container names yet: %m");
		return;
	}

	lane->n_threads++;
	lane->pool->n_threads++;
	lane->pool->n_user_threads += lane->owner != 0;
}

static struct lane *lane_for(struct pool *pool, uid_t owner)
{
	struct lane *lane;

	DL_SEARCH_SCALAR(pool->lanes, lane, owner, owner);
	if (lane)
		return lane;

	lane = malloc(sizeof(*lane));
	if (!lane)
		return NULL;
	*lane = (struct lane){ .pool = pool, .owner = owner, .wake = PTHREAD_COND_INITIALIZER };
	DL_APPEND(pool->lanes, lane);
	return lane;
}

/* Questions are handed over in batches, so that one look at a shared file answers them all. */
static void dispatch(struct pool *pool)
{
	LOCK_SCOPE(pool);
	struct lane *lane, *next;
	bool waiting;

	while (pool->asked && (lane = lane_for(pool, pool->asked->question.owner)))
		lookup_move(pool->asked, &lane->queue);
	waiting = pool->asked;

	DL_FOREACH_SAFE(pool->lanes, lane, next) {
		if (lane->queue) {
			if (lane_needs_thread(lane))
				lane_start_thread(lane);
			pthread_cond_signal(&lane->wake);
			waiting = true;
		} else if (lane->n_threads == 0) {
			lane_free(lane);
		}
	}

	sd_event_source_set_time(pool->stuck_source, (now_ns() + STUCK_NS) / NSEC_PER_USEC);
	sd_event_source_set_enabled(pool->stuck_source, waiting ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static void complain(struct pool *pool, const struct lookup *lookup)
{
	int priority = LOG_DEBUG;

	if (lookup->question.owner == 0 && lookup->question.id &&
	    now_ns() >= pool->next_complaint_ns) {
		pool->next_complaint_ns = now_ns() + COMPLAINT_INTERVAL_NS;
		priority = LOG_WARNING;
	}
	log_with(LOG_FIELDS(FIELD_CONTAINER(lookup->question.id ?: ""),
			    FIELD_USER(lookup->question.owner)),
		 priority, 0, "cannot read a container's name from %s", lookup->answer.complaint);
}

static struct lookup *take_answered(struct pool *pool)
{
	LOCK_SCOPE(pool);
	struct lookup *lookup = pool->answered;

	if (lookup)
		lookup_move(lookup, NULL);
	return lookup;
}

static void deliver(struct pool *pool)
{
	struct lookup *lookup;
	eventfd_t count;

	eventfd_read(pool->answer_fd, &count);
	while ((lookup = take_answered(pool))) {
		pool->n_root_lookups -= lookup->question.owner == 0;
		if (lookup->answer.complaint && lookup->answer.outcome != FOUND_ALL)
			complain(pool, lookup);
		lookup->handler(&lookup->answer, lookup->userdata);
		lookup_free(lookup);
	}
}

static int on_asked(sd_event_source *source, void *userdata)
{
	dispatch(userdata);
	return 0;
}

static int on_stuck(sd_event_source *source, uint64_t usec, void *userdata)
{
	dispatch(userdata);
	return 0;
}

static int on_answered(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	deliver(userdata);
	return 0;
}

DEFINE_CLEANUP(struct pool *, pool_free)

int pool_new(sd_event *loop, const struct container_roots *roots, struct pool **ret)
{
	_cleanup_(pool_freep) struct pool *pool = malloc(sizeof(*pool));
	int r;

	if (!pool)
		return -ENOMEM;
	*pool = (struct pool){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.thread_left = PTHREAD_COND_INITIALIZER,
		.answer_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (pool->answer_fd < 0)
		return -errno;

	r = container_roots_copy(roots, &pool->roots);
	if (r >= 0)
		r = sd_event_add_io(loop, &pool->answer_source, pool->answer_fd, EPOLLIN,
				    on_answered, pool);
	if (r >= 0)
		r = sd_event_add_defer(loop, &pool->dispatch_source, on_asked, pool);
	if (r >= 0)
		r = sd_event_add_time(loop, &pool->stuck_source, CLOCK_MONOTONIC, UINT64_MAX, 0,
				      on_stuck, pool);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(pool);
	return 0;
}

int pool_set_roots(struct pool *pool, const struct container_roots *roots)
{
	LOCK_SCOPE(pool);
	struct container_roots copy;
	int r;

	r = container_roots_copy(roots, &copy);
	if (r < 0)
		return r;
	container_roots_clear(&pool->roots);
	pool->roots = copy;
	pool->roots_version++;
	return 0;
}

void pool_free(struct pool *pool)
{
	uint64_t deadline = now_ns() + EXIT_WAIT_NS;
	struct lane *lane;
	bool abandoned;

	if (!pool)
		return;

	sd_event_source_disable_unref(pool->answer_source);
	sd_event_source_disable_unref(pool->dispatch_source);
	sd_event_source_disable_unref(pool->stuck_source);

	lock(pool);
	pool->stopping = true;
	DL_FOREACH(pool->lanes, lane)
		pthread_cond_broadcast(&lane->wake);
	while (pool->n_threads > 0 && wait_until(pool, &pool->thread_left, deadline))
		continue;
	abandoned = pool->abandoned = pool->n_threads > 0;
	unlock(pool);

	if (!abandoned)
		pool_destroy(pool);
}

int pool_ask(struct pool *pool, const struct question *question, lookup_handler handler,
	     void *userdata, struct lookup **ret)
{
	const char *id = question->id, *namespace = question->containerd_namespace;
	size_t id_size = id ? strlen(id) + 1 : 0;
	size_t namespace_size = namespace ? strlen(namespace) + 1 : 0;
	struct lookup *lookup = malloc(sizeof(*lookup) + id_size + namespace_size);

	if (!lookup)
		return -ENOMEM;
	*lookup =
		(struct lookup){ .question = *question, .handler = handler, .userdata = userdata };
	if (id)
		lookup->question.id = memcpy(lookup->strings, id, id_size);
	if (namespace)
		lookup->question.containerd_namespace =
			memcpy(lookup->strings + id_size, namespace, namespace_size);

	/* No thread looks at this list. */
	lookup_move(lookup, &pool->asked);
	pool->n_root_lookups += question->owner == 0;
	sd_event_source_set_enabled(pool->dispatch_source, SD_EVENT_ONESHOT);

	*ret = lookup;
	return 0;
}

void pool_cancel(struct pool *pool, struct lookup *lookup)
{
	if (!lookup)
		return;

	pool->n_root_lookups -= lookup->question.owner == 0;
	lock(pool);
	if (lookup->list)
		lookup_free(lookup);
	else
		lookup->handler = NULL;
	unlock(pool);
}

void pool_wait(struct pool *pool, uint64_t deadline_ns)
{
	struct pollfd answers = { .fd = pool->answer_fd, .events = POLLIN };

	for (;;) {
		struct timespec timeout;
		uint64_t now;

		deliver(pool);
		now = now_ns();
		if (pool->n_root_lookups == 0 || now >= deadline_ns)
			return;

		dispatch(pool);

		/* With many to come, waking for each would cost a third as much as finding it. */
		if (pool->n_root_lookups > MANY_LOOKUPS) {
			timeout = to_timespec(MIN(deadline_ns - now, BATCH_NS));
			nanosleep(&timeout, NULL);
		} else {
			timeout = to_timespec(deadline_ns - now);
			ppoll(&answers, 1, &timeout, NULL);
		}
	}
}
