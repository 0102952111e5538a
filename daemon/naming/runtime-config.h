/* SPDX-License-Identifier: MIT */
#pragma once

/* The directories that a runtime's own configuration file names. */

#include "daemon/naming/metadata.h"

/*
 * Each calls the handler for every setting whose value is a string that may be a directory. The key
 * stands for the id, and the value for the name. Nobody vouches for the text.
 */

/* Docker's daemon.json. Only the top level is read. */
int runtime_config_parse_json(const char *text, size_t size, metadata_handler handler,
			      void *userdata);

/* Only lines of the forms [TABLE] and KEY = "VALUE" are read. A key in a table is TABLE.KEY. */
int runtime_config_parse_toml(const char *text, size_t size, metadata_handler handler,
			      void *userdata);
