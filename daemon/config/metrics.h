/* SPDX-License-Identifier: MIT */
#pragma once

/* The configuration's metrics: the files in metrics.d, and the events that Metrics= keeps on. */

#include "daemon/config/settings.h"

int config_load_metric_file(struct loader *loader, const char *path);

/* Comes last, when all the events and all the metrics are known. */
int config_resolve_metrics(struct loader *loader);
