/* Each thread's state, the guard against re-entry, and the wrappers that the core itself needs. */
#include "collector/internal.h"
#include "collector/wrappers.h"

#include <pthread.h>

THREAD_LOCAL Thread *current_thread;
THREAD_LOCAL volatile Guard collector_guard;

static pthread_key_t ending_key;

/* The thread keeps its state, since later destructors and libc itself still free memory. */
static void end_thread(void *state)
{
    Thread *thread = collector_enter(TOPIC_CORE);
    if (thread) {
        HOOKS_FOREACH(hooks, end_thread)
            hooks->end_thread(thread);
        collector_leave(thread);
    }
    if (current_thread)
        current_thread->is_ending = true;
}

/* Made this early, the key is among those that pthread_setspecific needs no memory for. */
bool threads_load(void)
{
    return pthread_key_create(&ending_key, end_thread) == 0;
}

static bool is_dead(const Process *process, int32_t tid)
{
    return syscall(SYS_tgkill, process->pid, tid, 0) != 0 && errno == ESRCH;
}

/* A thread that first enters after its destructors, as a detached one may to free an old stack,
 * never says that it is ending. Asking after all is cheap if their number must double first. */
static void call_roll(Process *process)
{
    if (process->thread_count < process->count_for_roll_call)
        return;
    uint32_t alive = 0;
    for (Thread *thread = process->threads; thread; thread = thread->next) {
        if (is_dead(process, thread->tid))
            thread->is_ending = true;
        else
            alive++;
    }
    process->count_for_roll_call = 2 * alive;
}

/* A child of vfork sets up the state of its parent's thread, whose id the kernel's name for that
 * thread's clock contains. */
static int32_t find_own_tid(const Process *process)
{
    clockid_t clock;
    if (getpid() != process->pid && pthread_getcpuclockid(pthread_self(), &clock) == 0)
        return ~(clock >> 3);
    return gettid();
}

static Thread *take_over_from_the_dead(Process *process, int32_t tid)
{
    for (Thread *thread = process->threads; thread; thread = thread->next) {
        int32_t former = thread->tid;
        if (!thread->is_ending || !is_dead(process, former))
            continue;
        if (atomic_compare_exchange_strong(&thread->tid, &former, tid)) {
            thread->is_ending = false;
            return thread;
        }
    }
    return NULL;
}

Thread *thread_adopt(void)
{
    Process *process = collector.process;
    int32_t tid = find_own_tid(process);
    Thread *thread = take_over_from_the_dead(process, tid);
    if (!thread) {
        call_roll(process);
        thread = take_over_from_the_dead(process, tid);
    }
    if (!thread) {
        process->thread_count++;
        /* After a fork it has its parent's, of which only the ring is not its own. */
        thread = current_thread ? current_thread : collector_map(sizeof *thread);
        if (!thread)
            return NULL;
        *thread = (Thread){
            .tid = tid, .walker = thread->walker, .timer = thread->timer, .next = process->threads};
        while (!atomic_compare_exchange_weak(&process->threads, &thread->next, thread))
            continue;
    }
    if (!walker_adopt(thread))
        return NULL;
    if (!thread->ring)
        ring_claim(thread);
    thread->incarnation = process->incarnation;
    current_thread = thread;
    pthread_setspecific(ending_key, thread);
    return thread;
}

static __attribute__((noinline)) Thread *start_thread(Topic topic)
{
    if (!collector_load() || !collector_wants(topic))
        return NULL;
    Thread *thread = collector.process->incarnation ? thread_adopt() : process_start();
    if (!thread) {
        collector.channel->dropped[topic] += collector_wants(topic);
        return NULL;
    }
    HOOKS_FOREACH(hooks, start_thread)
        hooks->start_thread(thread);
    return thread;
}

static bool is_heard(Topic topic)
{
    SharedChannel *channel = collector.channel;
    if (UNLIKELY(channel->is_closed)) {
        collector.topics = 0;
        return false;
    }
    if (UNLIKELY(channel->is_stalled) && topic != TOPIC_CORE) {
        channel->dropped[topic]++;
        return false;
    }
    return true;
}

Thread *collector_enter(Topic topic)
{
    if (collector_guard == GUARD_UP || !collector_wants(topic))
        return NULL;
    if (UNLIKELY(collector_guard == GUARD_LEFT_UP)) {
        collector.channel->dropped[topic]++;
        collector.channel->was_jumped_out_of = true;
        return NULL;
    }
    collector_guard = GUARD_UP;
    atomic_signal_fence(memory_order_seq_cst);
    int saved_errno = errno;
    Thread *thread = current_thread;
    if (UNLIKELY(!thread || thread->incarnation != collector.process->incarnation))
        thread = start_thread(topic);
    if (LIKELY(thread && is_heard(topic))) {
        thread->saved_errno = saved_errno;
        return thread;
    }
    errno = saved_errno;
    collector_guard = GUARD_DOWN;
    return NULL;
}

void collector_announce(void)
{
    Thread *thread = collector_enter(TOPIC_CORE);
    if (thread)
        collector_leave(thread);
}

/* dlopen has no wrapper, because where it searches depends on who calls it. */
static int wrap_dlclose(void *library)
{
    walker_begin_unloading();
    int result = REAL(dlclose)(library);
    walker_end_unloading();
    return result;
}

WRAPPERS_EXPORT(CORE_WRAPPERS)
