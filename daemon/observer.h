/* SPDX-License-Identifier: MIT */
#pragma once

/* Tells the namer and the state log of each change to the tree of cgroups. */

#include "daemon/manager.h"

void observe_tree(struct manager *m);
