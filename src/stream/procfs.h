/* Processes that are already running, as procfs shows them. Any may vanish at any moment. */
#pragma once

#include "perfdata/header.h"

typedef struct {
    uint64_t user_ns;
    uint64_t system_ns;
} CpuTime;

typedef struct {
    bool alive; /* False once nothing of it runs, though it may not have been reaped. */
    char state; /* As ps shows it. */
    CpuTime own;
    CpuTime children; /* Of those that it has waited for. */
} TaskStatus;

/* Of one thread, or with `tid` 0 of the whole process. False if it has gone. */
bool procfs_status(int32_t pid, int32_t tid, TaskStatus *status);

/* When it began, on the wall clock; 0 if it has gone. */
int64_t procfs_start_ns(int32_t pid);

/* Its id in its own pid namespace; `pid` if it has gone. */
int32_t procfs_inner_pid(int32_t pid);

/* Who owns the files that it makes; 0 if it has gone. */
uid_t procfs_file_user(int32_t pid);

/* The process that a thread belongs to, or 0 if it has gone. */
int32_t procfs_process_of(int32_t tid);

/* 0 if it has none, or has gone. */
int32_t procfs_parent_of(int32_t pid);

/* False if procfs is that of another pid namespace, where the same ids mean other processes. */
bool procfs_shares_our_ids(void);

/* Whether sonde is in the outermost pid namespace, whose ids tracepoints hold. */
bool procfs_has_global_ids(void);

typedef struct {
    uint64_t stack_pointer;
    uint64_t program_counter;
} SleepingPlace;

/* Where the thread left user mode; zeros if it is runnable or the kernel's own. On failure, errno
 * says why. */
bool procfs_sleeping_place(int32_t pid, int32_t tid, SleepingPlace *place);

/* Reads the start of its arguments, each of which ends in a zero, and returns their size: 0 for a
 * kernel thread, a zombie or an exec that is not complete, and -1 if it has gone. */
ssize_t procfs_command_line(int32_t pid, char *buffer, size_t size);

/* The ids of all processes, as an array of int32_t. */
GArray *procfs_processes(void);

/* Its real user. False if it has gone. */
bool procfs_user_of(int32_t pid, uid_t *user);

/* Whether this user may look inside the process. */
bool procfs_may_inspect(int32_t pid);

/* An array of int32_t, empty if the process has gone. */
GArray *procfs_threads(int32_t pid);

/* Appends the ids of the process's children, but for sonde's own, to an array of int32_t. */
void procfs_add_children(int32_t pid, GArray *children);

/* The thread's name, or NULL. Free it with g_free. */
char *procfs_comm(int32_t pid, int32_t tid);

/* Appends the records that the kernel would have sent: each thread's name and each map. False if
 * this user may not read the maps. */
bool procfs_describe_process(int32_t pid, const Event *event, GByteArray *out);
