/* Running a scope's command again. By then sonde has changed its own signals and limits, and the
 * command must find them as it did the first time. */
#pragma once

#include "record/scope.h"

#include <signal.h>
#include <sys/resource.h>

typedef struct {
    sigset_t blocked;
    sigset_t ignored;
    struct rlimit descriptors;
} Surroundings;

/* Call it before the scope takes charge. */
Surroundings surroundings_note(void);

/* Forks the command again, and holds it. The last one must have exited. */
bool rerun_prepare(Scope *scope, const Surroundings *original, GError **error);
