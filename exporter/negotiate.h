/* SPDX-License-Identifier: MIT */
#pragma once

/* What a scraper asks for in its HTTP headers. */

#include "exporter/exposition.h"

/*
 * Each takes the value of a request header, or NULL. A client that accepts nothing on offer gets
 * plain, uncompressed text rather than an error.
 */
enum format negotiate_format(const char *accept);
bool negotiate_gzip(const char *accept_encoding);

/* How long to wait for the daemon, given X-Prometheus-Scrape-Timeout-Seconds. At most limit_ns. */
uint64_t negotiate_timeout(const char *scrape_timeout, uint64_t limit_ns);
