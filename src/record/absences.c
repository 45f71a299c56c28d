#include "record/absences.h"

#include "perfdata/extension.h"
#include "record/lookout.h"
#include "record/waits.h"
#include "stream/procfs.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    /* A tracepoint's payload has these flags in its third byte, for a hard or soft interrupt. */
    TRACE_FLAGS_OFFSET = 2,
    TRACE_IN_INTERRUPT = 0x08 | 0x10,
    /* Two sets of events tell of one switch within this time. */
    ECHO_NS = 100 * 1000,
};

typedef enum {
    PHASE_RUNNING,
    PHASE_AWAY,
    PHASE_UNSEEN, /* It is new or was there first, and is away only if a later record shows it. */
    PHASE_ENDED,  /* Events on whole CPUs see a thread switch even after its exit. */
} Phase;

typedef struct {
    Phase phase;
    uint64_t since;
    uint64_t stack_time;
    bool stalls;      /* Its next or present sleep is uninterruptible. */
    bool lacks_stack; /* The kernel should have given one for this wait. */
    Wait wait;        /* It owns the chain. */
} Thread;

typedef enum {
    ROLE_OTHER,
    ROLE_SCHEDULER, /* Every wait ends in these, so they tell nothing. */
    ROLE_DISK,
} Role;

TABLE_DEFINE(Threads, threads, int32_t, Thread, hash_u64, TABLE_SAME)
TABLE_DEFINE(Roles, roles, uint64_t, Role, hash_u64, TABLE_SAME)

typedef struct {
    const char *comm; /* As the recording knew it. */
    const char *name;
} WakerName;

TABLE_DEFINE(WakerNames, waker_names, int32_t, WakerName, hash_u64, TABLE_SAME)

struct Absences {
    SwitchEvents events;
    const Event *peeks;
    bool keeps_kernel_frames;
    bool is_system_wide;
    int32_t own_pid;
    Waits *waits;
    Threads threads;
    Roles roles; /* By the kernel's addresses. */
    WakerNames waker_names;
    GStringChunk *strings;
    bool enabled;
    uint64_t enabled_since;
    uint64_t lost_switches;
    uint64_t lost_stacks;
    uint64_t chain[CHAIN_MAX_ENTRIES];
};

static void forget_stack(Thread *thread)
{
    g_clear_pointer(&thread->wait.chain, g_bytes_unref);
    thread->stalls = false;
}

static Thread *reset_thread(Absences *absences, int32_t pid, int32_t tid, Phase phase)
{
    Thread *thread = &threads_insert(&absences->threads, tid, NULL)->value;
    forget_stack(thread);
    *thread = (Thread){phase, .wait = {pid, tid}};
    return thread;
}

Absences *absences_new(const SwitchEvents *events, const Event *peeks, const Event *off_cpu,
                       const Scope *scope, const GArray *threads)
{
    Absences *absences = g_new0(Absences, 1);
    absences->events = *events;
    absences->peeks = peeks;
    absences->keeps_kernel_frames = !off_cpu->attr.exclude_kernel;
    absences->is_system_wide = scope->kind == SCOPE_OF_CPUS;
    absences->own_pid = getpid();
    absences->waits = waits_new(off_cpu);
    absences->strings = g_string_chunk_new(1024);
    for (guint i = 0; i < threads->len; i++) {
        const ScopeThread *thread = &g_array_index(threads, ScopeThread, i);
        reset_thread(absences, thread->pid, thread->tid, PHASE_UNSEEN);
    }
    return absences;
}

void absences_free(Absences *absences)
{
    TABLE_FOREACH(slot, &absences->threads)
        forget_stack(&slot->value);
    threads_clear(&absences->threads);
    roles_clear(&absences->roles);
    waker_names_clear(&absences->waker_names);
    g_string_chunk_free(absences->strings);
    waits_free(absences->waits);
    g_free(absences);
}

/* NULL for a thread whose waits do not count. */
static Thread *find_thread(Absences *absences, const Record *record)
{
    if (record->tid <= 0 || record->pid == absences->own_pid)
        return NULL;
    Thread *thread = threads_find(&absences->threads, record->tid);
    if (!thread)
        return reset_thread(absences, record->pid, record->tid, PHASE_RUNNING);
    return thread->phase == PHASE_ENDED ? NULL : thread;
}

static Role role_of_name(const char *name)
{
    static const struct {
        const char *pattern;
        Role role;
    } table[] = {
        {"io_schedule*", ROLE_DISK},
        {"jbd2_log_wait_commit", ROLE_DISK},
        {"__schedule", ROLE_SCHEDULER},
        {"schedule", ROLE_SCHEDULER},
        {"schedule_*time*", ROLE_SCHEDULER},
        {"*perf_*", ROLE_SCHEDULER},
        {"prepare_task_switch*", ROLE_SCHEDULER},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
        if (g_pattern_match_simple(table[i].pattern, name))
            return table[i].role;
    }
    return ROLE_OTHER;
}

static Role role_of_frame(Absences *absences, const StackFrame *frame)
{
    bool added;
    Role *role = &roles_insert(&absences->roles, frame->address, &added)->value;
    const Symbol *symbol =
        added && frame->object ? object_find_symbol(frame->object, frame->offset) : NULL;
    if (symbol)
        *role = role_of_name(symbol->name);
    return *role;
}

static void take_stack(Absences *absences, Thread *thread, const Stack *stack)
{
    uint32_t first = 0;
    for (; first + 1 < stack->depth && stack->frames[first].kind == FRAME_KERNEL; first++) {
        Role role = role_of_frame(absences, &stack->frames[first]);
        thread->stalls |= role == ROLE_DISK && !absences->events.stalls;
        if (role != ROLE_SCHEDULER && absences->keeps_kernel_frames)
            break;
    }
    size_t count = chain_from_frames(stack->frames + first, stack->depth - first, absences->chain);
    /* A chain's first address is exact, and this one is to stay within its call. */
    absences->chain[1] -= stack->frames[first].is_return;
    g_bytes_unref(thread->wait.chain);
    thread->wait.chain = g_bytes_new(absences->chain, count * sizeof(uint64_t));
    thread->wait.end = stack->end;
}

/* Counts the thread's wait up to now, as far as it lies in this spell of recording. */
static void count_wait(Absences *absences, Thread *thread, uint64_t now, GByteArray *out)
{
    uint64_t since = MAX(thread->since, absences->enabled_since);
    if (absences->enabled && now > since)
        waits_add(absences->waits, &thread->wait, now - since, out);
    thread->since = now;
}

static void leave(Absences *absences, Thread *thread, const Record *record)
{
    if (thread->phase == PHASE_AWAY && record->time - thread->stack_time > ECHO_NS)
        forget_stack(thread);
    thread->phase = PHASE_AWAY;
    thread->since = record->time;
    thread->wait.waker = NULL;
    thread->lacks_stack = absences->enabled && absences->events.stacks && !thread->wait.chain;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
        thread->wait.state = WAIT_RUNNABLE;
    else if (thread->stalls)
        thread->wait.state = WAIT_DISK;
    else
        thread->wait.state = thread->wait.chain ? WAIT_ASLEEP : WAIT_BLOCKED;
}

static void come_back(Absences *absences, Thread *thread, uint64_t now, GByteArray *out)
{
    absences->lost_stacks += thread->lacks_stack && !thread->wait.chain;
    thread->lacks_stack = false;
    if (thread->phase != PHASE_RUNNING)
        count_wait(absences, thread, now, out);
    thread->phase = PHASE_RUNNING;
    forget_stack(thread);
}

static void take_peek(Absences *absences, Thread *thread, const Hit *hit)
{
    const Record *peek = hit->record;
    if (thread->phase == PHASE_RUNNING || thread->since > peek_began(peek) ||
        thread->wait.state == WAIT_RUNNABLE)
        return;
    thread->phase = PHASE_AWAY;
    thread->wait.state = peek_is_uninterruptible(peek) ? WAIT_DISK : WAIT_ASLEEP;
    bool is_better = !thread->wait.chain || (thread->wait.end == UNWIND_END_STACK_COPY &&
                                             hit->stack->end == UNWIND_END_WHOLE);
    if (is_better && peek_has_stack(peek))
        take_stack(absences, thread, hit->stack);
}

/* The recording has no name but ":TID" for a thread that is not part of it. */
static const char *name_waker(Absences *absences, const Hit *hit)
{
    const Record *wake = hit->record;
    if (wake->sample.raw[TRACE_FLAGS_OFFSET] & TRACE_IN_INTERRUPT)
        return "[interrupt]";
    if (wake->tid <= 0)
        return "[kernel]";
    WakerName *known = &waker_names_insert(&absences->waker_names, wake->tid, NULL)->value;
    if (known->comm != hit->comm) {
        g_autofree char *comm = hit->comm[0] == ':' ? procfs_comm(wake->pid, wake->tid) : NULL;
        g_autofree char *name = g_strdup_printf("%s (%d)", comm ? comm : hit->comm, wake->tid);
        *known = (WakerName){hit->comm, g_string_chunk_insert_const(absences->strings, name)};
    }
    return known->name;
}

static void wake(Absences *absences, const Hit *hit, GByteArray *out)
{
    const Sample *sample = &hit->record->sample;
    Cursor payload = cursor_make(sample->raw, sample->raw_size, false);
    cursor_bytes(&payload, absences->events.woken_offset);
    Thread *thread = threads_find(&absences->threads, (int32_t)cursor_u32(&payload));
    if (!thread || thread->phase != PHASE_AWAY || thread->wait.state == WAIT_RUNNABLE)
        return;
    thread->wait.waker = name_waker(absences, hit);
    count_wait(absences, thread, hit->record->time, out);
    thread->wait.waker = NULL;
    thread->wait.state = WAIT_RUNNABLE;
}

static void set_enabled(Absences *absences, bool enabled, uint64_t now, GByteArray *out)
{
    if (enabled == absences->enabled)
        return;
    TABLE_FOREACH(slot, &absences->threads) {
        if (!enabled && slot->value.phase == PHASE_AWAY)
            count_wait(absences, &slot->value, now, out);
    }
    waits_flush(absences->waits, -1, out);
    absences->enabled = enabled;
    absences->enabled_since = now;
}

static void observe_task(Absences *absences, const Record *record)
{
    if (record->type == PERF_RECORD_FORK) {
        Thread *thread = reset_thread(absences, record->pid, record->tid, PHASE_UNSEEN);
        thread->since = record->time;
        thread->wait.state = WAIT_RUNNABLE;
    } else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        reset_thread(absences, record->pid, record->tid, PHASE_RUNNING);
    } else if (record->type == PERF_RECORD_EXIT) {
        reset_thread(absences, record->pid, record->tid, PHASE_ENDED);
        waker_names_remove(&absences->waker_names, record->tid);
        if (!absences->is_system_wide)
            threads_remove(&absences->threads, record->tid);
    }
}

static void observe_thread(Absences *absences, const Record *record, const Hit *hit,
                           GByteArray *out)
{
    /* A peek may come after its thread's exit. */
    bool is_peek = record->event == absences->peeks;
    Thread *thread =
        is_peek ? threads_find(&absences->threads, record->tid) : find_thread(absences, record);
    if (!thread || thread->phase == PHASE_ENDED)
        return;
    if (is_peek) {
        take_peek(absences, thread, hit);
    } else if (record_is_of_stacks(record, &absences->events)) {
        take_stack(absences, thread, hit->stack);
        thread->stack_time = record->time;
    } else if (hit) {
        thread->stalls = true;
    } else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        leave(absences, thread, record);
    } else {
        come_back(absences, thread, record->time, out);
    }
}

void absences_anticipate(Absences *absences, const Record *record, GByteArray *out)
{
    waits_flush(absences->waits, record->pid, out);
}

void absences_observe(Absences *absences, const Record *record, const Hit *hit, GByteArray *out)
{
    if (!record->event || !record->event->is_helper) {
        observe_task(absences, record);
        return;
    }
    waits_advance(absences->waits, record->time, out);
    if (record->type == RECORD_TICK)
        set_enabled(absences, tick_is_enabled(record), record->time, out);
    else if (record->type == PERF_RECORD_LOST && !record_is_of_stacks(record, &absences->events))
        absences->lost_switches += record->lost;
    else if (hit && record->event == absences->events.wakes)
        wake(absences, hit, out);
    else if (hit || record_is_switch(record))
        observe_thread(absences, record, hit, out);
}

static void note_loss(GByteArray *out, uint64_t count, const char *what)
{
    if (count)
        extension_encode_notice(
            out, "%" PRIu64 " %s; give sonde a CPU of its own, or record fewer threads", count,
            what);
}

void absences_finish(Absences *absences, GByteArray *out)
{
    waits_flush(absences->waits, -1, out);
    note_loss(out, absences->lost_switches,
              "records of context switches were lost because the recorder fell behind, so some "
              "waits are missing or too long");
    note_loss(out, absences->lost_stacks,
              "stacks of waits were lost because the recorder fell behind, and their time is under "
              "[no stack]");
}
