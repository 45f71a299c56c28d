/* Control groups, as perf_event_open takes them. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A descriptor of the group's folder, or -1. `name` counts from the root of the hierarchy. */
int cgroup_open(const char *name, GError **error);

typedef void CgroupVisitor(void *data, uint64_t id, const char *path);

/* Visits every cgroup that can be seen, with the id that samples give it. */
void cgroup_visit_all(CgroupVisitor *visitor, void *data);
