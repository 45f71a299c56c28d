/* The threads and processes of a target, through forks, execs, renames and exits. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "target/address_space.h"

typedef struct {
    int32_t pid;
    uint32_t threads;
    AddressSpace space;
} Process;

typedef struct {
    int32_t tid;
    const char *comm; /* Interned. */
    Process *process;
    uint64_t exit_serial; /* 0 while it lives. */
    bool was_gone;        /* At the last sweep. */
} Thread;

enum {
    /* The kernel reports an exit before the thread's last samples, so this many stay known. */
    TASKS_RECENT_EXITS = 1024,
};

TABLE_DEFINE(ThreadTable, thread_table, int32_t, Thread *, hash_u64, TABLE_SAME)
TABLE_DEFINE(ProcessTable, process_table, int32_t, Process *, hash_u64, TABLE_SAME)

typedef struct Tasks {
    ThreadTable threads;
    ProcessTable processes;
    GStringChunk *names;
    int32_t recent_exits[TASKS_RECENT_EXITS]; /* By serial, modulo the size. */
    uint64_t exits;
} Tasks;

void tasks_init(Tasks *tasks);
void tasks_clear(Tasks *tasks);

/* Finds the thread, or makes it up. */
Thread *tasks_thread(Tasks *tasks, int32_t pid, int32_t tid);

/* The new thread takes its parent's name, and a new process a copy of its maps. Whoever had the
 * same id before is forgotten. */
Thread *tasks_fork(Tasks *tasks, const Thread *parent, int32_t pid, int32_t tid);
void tasks_rename(Tasks *tasks, Thread *thread, const char *comm);
void tasks_exit(Tasks *tasks, int32_t tid);

/* For tasks that run now. Forgets the threads that had already gone at the last sweep, and marks
 * the objects of the rest, whose names move. */
void tasks_sweep(Tasks *tasks);
