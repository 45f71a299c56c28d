/* The processes and threads that a recording is of, and the CPU time that they use. */
#pragma once

#include "base/diagnostics.h"
#include "stream/procfs.h"

typedef struct {
    int32_t pid;
    int32_t tid; /* 0 for the whole process. */
    bool alive;
    CpuTime at_start;
    CpuTime latest;
} Subject;

/* Appends to `subjects`, unless it is there. Fails if there is no such process or thread. */
bool subjects_add_process(GArray *subjects, int32_t pid, GError **error);
bool subjects_add_thread(GArray *subjects, int32_t tid, GError **error);

/* All the running processes of a user, given by name or number, but for sonde itself. */
bool subjects_add_user(GArray *subjects, const char *user, GError **error);

/* Reads their CPU time afresh. False when none is alive. */
bool subjects_refresh(GArray *subjects);

/* The same, at more cost, with the time of descendants that have not yet been waited for. */
void subjects_refresh_with_descendants(GArray *subjects);

/* Says so if they have children already, which are not followed. */
void subjects_note_children(const GArray *subjects, Diagnostics *diagnostics);

/* Counts their CPU time from now. */
void subjects_restart_clocks(GArray *subjects);
CpuTime subjects_cpu_time(const GArray *subjects);

/* The distinct processes, as an array of int32_t. */
GArray *subjects_processes(const GArray *subjects);
bool subjects_include_thread(const GArray *subjects, int32_t pid, int32_t tid);

/* For people to read. Free it with g_free. */
char *subjects_describe(const GArray *subjects);
