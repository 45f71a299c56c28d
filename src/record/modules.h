/* Watches the kernel's modules come and go, since no event reports that.
 *
 * A thread of its own looks 20 times a second, and takes the names of a new module while it is
 * loaded, however far behind the recorder is. The next module often gets the same addresses, so
 * each is mapped only from the first look that saw it to the last. */
#pragma once

#include "perfdata/header.h"

typedef struct ModuleWatch ModuleWatch;

typedef struct {
    uint64_t time;
    GByteArray *records; /* The first change, at time 0, maps the kernel too. */
    char *listing;       /* The text of kallsyms, if modules were loaded. */
} ModuleChange;

/* The records are made as this event's. */
ModuleWatch *module_watch_new(const Event *event);
void module_watch_free(ModuleWatch *watch);

/* Gathers the changes up to a moment ago. It may have to wait for a look. */
void module_watch_gather(ModuleWatch *watch);

/* The oldest gathered change that happened by `time`, or NULL. */
ModuleChange *module_watch_take(ModuleWatch *watch, uint64_t time);

void module_change_free(ModuleChange *change);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleChange, module_change_free)
