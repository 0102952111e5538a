/* SPDX-License-Identifier: MIT */
#pragma once

/* The keys of the configuration file. */

#include "daemon/config/config.h"
#include "daemon/config/ini.h"
#include "daemon/event/parse.h"

/* A configuration in the making. */
struct loader {
	struct config *config;
	struct pmu_registry *pmus;
	const char *sysfs;
	const char *path; /* Of the file being read. */
	struct buffer events_text;
	char **message;
};

int settings_set_defaults(struct loader *loader);
void settings_clear(struct config *config);

/* An ini_visitor, whose userdata is the loader. */
int settings_assign(const struct ini_entry *entry, void *userdata);

/* Forgets the events so far, the default ones included. */
void settings_reset_events(struct loader *loader);

/* The first call replaces the default events. The results are those of event_list_parse(). */
int settings_add_events(struct loader *loader, const char *text, struct event_error *ret_error);
