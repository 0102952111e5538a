/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * read() brings an event's times up to date under a lock. Readers that cannot take it work out
 * "shadow" times instead. This is such a reader: a BPF program that calls
 * bpf_perf_event_read_value() on the caller's CPU.
 */

#include "kernel/lab/event.h"

#define SHADOW_SLOTS 64

/* The first call loads the program. The experiment is skipped if no program loads at all. */
bool shadow_available(void);
/* Why the verifier refused bpf_perf_event_read_value(), or NULL. */
const char *shadow_refusal(void);

/* A slot holds its event open. -1 empties it. */
void shadow_set(unsigned slot, int fd);
int shadow_try_read(unsigned slot, struct perf_value *ret);

/* Through BPF, in slot 0; or through read() where the helper is refused. */
struct perf_value shadow_read(int fd);

/* Reads the event of the last shadow_read(). It updates no map, so no RCU thread is woken. */
struct perf_value shadow_read_again(int fd);

const char *shadow_reader_name(void);
