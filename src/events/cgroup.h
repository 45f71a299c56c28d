/* Control groups, as perf_event_open takes them. */
#pragma once

#include <glib.h>

/* A descriptor of the group's folder, or -1. `name` counts from the root of the hierarchy. */
int cgroup_open(const char *name, GError **error);
