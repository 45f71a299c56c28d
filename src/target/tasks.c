#include "target/tasks.h"

#include <errno.h>
#include <signal.h>

void tasks_init(Tasks *tasks)
{
    *tasks = (Tasks){.names = g_string_chunk_new(4096)};
}

static void thread_free(Tasks *tasks, Thread *thread)
{
    Process *process = thread->process;
    g_free(thread);
    if (--process->threads > 0)
        return;
    Process **current = process_table_find(&tasks->processes, process->pid);
    if (current && *current == process)
        process_table_remove(&tasks->processes, process->pid);
    address_space_clear(&process->space);
    g_free(process);
}

void tasks_clear(Tasks *tasks)
{
    TABLE_FOREACH(slot, &tasks->threads)
        thread_free(tasks, slot->value);
    thread_table_clear(&tasks->threads);
    process_table_clear(&tasks->processes);
    g_string_chunk_free(tasks->names);
}

static Process *add_process(Tasks *tasks, int32_t pid)
{
    Process *process = g_new0(Process, 1);
    process->pid = pid;
    process_table_insert(&tasks->processes, pid, NULL)->value = process;
    return process;
}

static Thread *add_thread(Tasks *tasks, Process *process, int32_t tid, const char *comm)
{
    Thread *thread = g_new(Thread, 1);
    *thread = (Thread){.tid = tid, .comm = comm, .process = process};
    process->threads++;
    ThreadTableSlot *slot = thread_table_insert(&tasks->threads, tid, NULL);
    Thread *earlier = slot->value;
    slot->value = thread;
    if (earlier)
        thread_free(tasks, earlier);
    return thread;
}

Thread *tasks_thread(Tasks *tasks, int32_t pid, int32_t tid)
{
    Thread **known = thread_table_find(&tasks->threads, tid);
    if (known && ((*known)->process->pid == pid || pid == -1))
        return *known;
    char name[16];
    g_snprintf(name, sizeof name, ":%d", tid);
    const char *comm = g_string_chunk_insert_const(tasks->names, tid == 0 ? "swapper" : name);
    Process **process = process_table_find(&tasks->processes, pid);
    return add_thread(tasks, process ? *process : add_process(tasks, pid), tid, comm);
}

Thread *tasks_fork(Tasks *tasks, const Thread *parent, int32_t pid, int32_t tid)
{
    Process *process = parent->process;
    if (pid != process->pid) {
        process = add_process(tasks, pid);
        address_space_copy(&process->space, &parent->process->space);
    }
    return add_thread(tasks, process, tid, parent->comm);
}

void tasks_rename(Tasks *tasks, Thread *thread, const char *comm)
{
    thread->comm = g_string_chunk_insert_const(tasks->names, comm);
    /* When another thread calls exec, the leader exits and that thread takes over its id. */
    thread->exit_serial = 0;
}

void tasks_exit(Tasks *tasks, int32_t tid)
{
    Thread **known = thread_table_find(&tasks->threads, tid);
    if (!known)
        return;
    uint64_t serial = ++tasks->exits;
    (*known)->exit_serial = serial;

    int32_t *place = &tasks->recent_exits[serial % TASKS_RECENT_EXITS];
    Thread **oldest = thread_table_find(&tasks->threads, *place);
    if (serial > TASKS_RECENT_EXITS && oldest &&
        (*oldest)->exit_serial == serial - TASKS_RECENT_EXITS) {
        thread_free(tasks, *oldest);
        thread_table_remove(&tasks->threads, *place);
    }
    *place = tid;
}

/* The record of its exit may have been lost. */
static bool has_gone(const Thread *thread)
{
    return thread->exit_serial || (thread->tid > 0 && kill(thread->tid, 0) != 0 && errno == ESRCH);
}

void tasks_sweep(Tasks *tasks)
{
    ThreadTable kept = {0};
    GStringChunk *names = g_string_chunk_new(4096);
    TABLE_FOREACH(slot, &tasks->threads) {
        Thread *thread = slot->value;
        bool gone = has_gone(thread);
        if (gone && thread->was_gone) {
            thread_free(tasks, thread);
            continue;
        }
        thread->was_gone = gone;
        thread->comm = g_string_chunk_insert_const(names, thread->comm);
        address_space_mark_objects(&thread->process->space);
        thread_table_insert(&kept, slot->key, NULL)->value = thread;
    }
    thread_table_clear(&tasks->threads);
    g_string_chunk_free(tasks->names);
    tasks->threads = kept;
    tasks->names = names;
}
