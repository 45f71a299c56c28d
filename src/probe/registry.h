/* The probes that the running kernel has, through tracefs. */
#pragma once

#include "probe/plan.h"

typedef struct Registry Registry;

typedef struct {
    bool is_user;
    char *group;
    char *event;
    char *line; /* As the kernel lists it. */
} Registered;

/* Where tracefs is not mounted, it is mounted where no other process sees it, the children of this
 * one included. The error names a missing privilege. It removes the private probes of processes
 * that have died. */
Registry *registry_open(GError **error);

/* It removes the private probes of this registry, whose events must be closed by now. */
void registry_free(Registry *registry);

/* A path that leads to tracefs in this process, for events/tracefs.h, while `registry` lasts. */
const char *registry_root(const Registry *registry);

/* A group that no other run has, and that lasts no longer than `registry`. */
const char *registry_private_group(const Registry *registry);

/* Fails if probes of this kind cannot be added: the kernel lacks them, or this user may not. */
bool registry_check(const Registry *registry, bool is_user, GError **error);

/* Of Registered, one for each site, without the private probes. */
GPtrArray *registry_list(Registry *registry, GError **error);

/* Adds all the definitions, or none. Those with one name become sites of one event, and need the
 * same fields. It fails with the code EEXIST if the kernel already has a probe of that name. */
bool registry_add(Registry *registry, const GPtrArray *definitions, GError **error);

/* It fails with the code EBUSY while the event is open. */
bool registry_remove(Registry *registry, const Registered *probe, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Registry, registry_free)
