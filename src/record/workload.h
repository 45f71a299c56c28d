/* A command that sonde starts. It is forked early and held before its exec, so that it inherits
 * nothing of what sonde then does to its own limits and signals, and its events can be ready. */
#pragma once

#include "stream/procfs.h"

#include <sys/types.h>

enum {
    /* A shell's statuses. */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

typedef struct {
    const char *name;
    pid_t pid;   /* 0 when there is no command. */
    int channel; /* Open while it is held. */
    bool exited;
    int status;   /* From wait(2). */
    CpuTime time; /* Once it has exited: its own and its children's. */
} Workload;

/* With `stdout_is_taken`, the command's output goes to standard error. Unless `terminal_stand_in`
 * is 0, that descriptor gets what it would write to a terminal, and it reads nothing from one. */
bool workload_prepare(Workload *workload, char **argv, bool stdout_is_taken, int terminal_stand_in,
                      GError **error);

/* Returns once the exec has succeeded or failed. An error's code is a shell's status, negated. */
bool workload_release(Workload *workload, GError **error);

/* Reaps it if it has exited, without waiting. */
bool workload_has_exited(Workload *workload);

/* One that is still held exits without having run. One that runs is left alone. */
void workload_clear(Workload *workload);
