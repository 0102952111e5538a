/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

#include "kernel/lab/event.h"

/*
 * read() brings an event's times up to date under a lock. Readers that cannot take it work out
 * "shadow" times instead. This is such a reader: a BPF program that calls
 * bpf_perf_event_read_value() on the caller's CPU.
 */

#define SHADOW_SLOTS 64

/* The first call loads the program. The experiment is skipped if no program loads at all. */
bool shadow_available(void);
/* What the verifier said against the helper. */
const char *shadow_refusal(void);

/* A slot holds its event open. -1 empties it. */
void shadow_set(unsigned slot, int fd);
int shadow_try_read(unsigned slot, struct reading *ret);

/* Through BPF, in slot 0; or through read() where the helper is refused. */
struct reading shadow_read(int fd);

/* For the event that was read last. This starts no grace period, and so wakes no kernel thread. */
struct reading shadow_read_again(int fd);

const char *shadow_reader_name(void);
