/* SPDX-License-Identifier: MIT */
#pragma once

/* Every one of doctor's checks, with what was expected and seen. */

#include "cli/doctor/examination.h"
#include "common/buffer.h"

void details_put_text(struct buffer *out, const struct examination *e);

/* Appends the member "checks" of a JSON object. */
void details_put_json(struct buffer *out, const struct examination *e);
