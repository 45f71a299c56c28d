/* The library that `record` preloads into the program. A wrapper has this shape:
 *
 *     static int wrap_fsync(int fd)
 *     {
 *         if (!collector_wants(TOPIC_IO))
 *             return REAL(fsync)(fd);
 *         uint64_t start = collector_now();
 *         int result = REAL(fsync)(fd);
 *         Thread *thread = collector_enter(TOPIC_IO);
 *         if (thread) {
 *             SyncMessage message = {collector_now() - start, collector_stack(thread)};
 *             collector_send(thread, MESSAGE_SYNC, &message, sizeof message);
 *             collector_leave(thread);
 *         }
 *         return result;
 *     }
 *
 * The real function is called outside the guard, since it may block, be cancelled or never return.
 * Once the library is loaded, all that is here is safe in a signal handler: it takes no lock and
 * never calls the program's allocator. */
#pragma once

#include "core/message.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>
#include <ucontext.h>

/* Any other model may allocate at a thread's first use. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#pragma GCC visibility push(hidden)

typedef struct Thread Thread;
typedef struct Timer Timer;
typedef struct Walker Walker;

/* It is in private memory, and passes to a new thread after its own has gone. */
struct Thread {
    _Atomic int32_t tid;
    uint32_t incarnation; /* Of the process that it was set up in. */
    int saved_errno;
    _Atomic bool is_ending;
    Thread *next;

    ChannelRing *ring; /* NULL if none was free. */
    uint8_t *ring_bytes;
    uint32_t ring_size;
    uint32_t head;
    uint32_t checkpoint; /* The head may go this far without a look at the tail. */

    Walker *walker;
    Timer *timer; /* Only with TOPIC_TIMER. */
};

/* The kernel zeroes this in the child of any kind of fork. */
typedef struct {
    _Atomic uint32_t incarnation; /* Differs from that of every ancestor; 0 until it is set up. */
    _Atomic bool is_claimed;      /* Some thread has begun to set it up. */
    int32_t pid;
    Thread *_Atomic threads;
    _Atomic uint32_t thread_count;
    _Atomic uint32_t count_for_roll_call;
} Process;

typedef struct {
    _Atomic uint32_t topics; /* All bits are set until the channel has been looked for. */
    SharedChannel *channel;
    ChannelSettings settings;
    Process *process;
    uintptr_t code_start; /* The collector's own. */
    uintptr_t code_size;
} Collector;

extern Collector collector;
extern THREAD_LOCAL Thread *current_thread;

/* Against re-entry. */
typedef enum {
    GUARD_DOWN,
    GUARD_UP,
    GUARD_LEFT_UP, /* The thread has jumped since, and may never come back to lower it. */
} Guard;

extern THREAD_LOCAL volatile Guard collector_guard;

/* Finds the real functions and the channel, unless that has been done. The constructor does it, but
 * those of other libraries may run earlier. False if there is no channel, or none yet. */
bool collector_load(void);

/* A quick test for wrappers. It may say yes where `collector_enter` then says no. */
static inline bool collector_wants(Topic topic)
{
    return atomic_load_explicit(&collector.topics, memory_order_relaxed) >> topic & 1;
}

/* While the user has paused the recording, send only what keeps earlier messages true. Ask after
 * entering. */
static inline bool collector_is_paused(void)
{
    SharedChannel *channel = collector.channel;
    if (LIKELY(!channel->is_paused))
        return false;
    if (!channel->has_skipped)
        channel->has_skipped = true;
    return true;
}

/* The recording's clock, in nanoseconds. */
uint64_t collector_now(void);
/* Any clock, past whatever stands in for clock_gettime. */
uint64_t collector_read_clock(clockid_t clock);

/* Raises the guard against re-entry and saves errno. NULL, with nothing to undo, if the thread is
 * in the collector already, the topic is not wanted, or nobody listens. */
Thread *collector_enter(Topic topic);

static inline void collector_leave(const Thread *thread)
{
    errno = thread->saved_errno;
    atomic_signal_fence(memory_order_seq_cst);
    collector_guard = GUARD_DOWN;
}

/* Sets up the calling thread, and its process, without waiting for a wrapper to do so. */
void collector_announce(void);

/* `size` is padded to a multiple of 8, and with the header is at most LARGEST_MESSAGE. If the ring
 * is full it waits for the recorder, but not for long. False if it was dropped, which is counted.
 */
bool collector_send(Thread *thread, uint16_t kind, const void *body, size_t size);

/* The same, and then it sleeps until the recorder has dealt with the message, or seems dead. */
void collector_send_and_wait(Thread *thread, uint16_t kind, const void *body, size_t size);

/* The caller's stack, without the collector's frames. The recorder is sent it if it is new. */
StackKey collector_stack(Thread *thread);

/* The same for the code that a signal stopped, from the handler's third argument. */
StackKey collector_stack_at(Thread *thread, const ucontext_t *context);

/* Zeroed private memory, which no wrapper sees. NULL if there is none. */
void *collector_map(size_t size);

static inline bool collector_owns_code(uintptr_t address)
{
    return address - collector.code_start < collector.code_size;
}

/* What a topic does as processes and threads come and go, listed in process.c. Any may be NULL.
 * They run under the guard, and only if the topic is wanted. */
typedef struct {
    /* Once in each program, before any message. It returns flags for the StartMessage. */
    uint16_t (*load)(void);
    /* After an exec or a fork, on the first thread and before its `start_thread`. */
    void (*start_process)(Thread *thread, bool by_fork);
    /* When a thread first enters. With TOPIC_TIMER, those of pthread_create do so at once. */
    void (*start_thread)(Thread *thread);
    /* Among the destructors of the thread's keys. It may still send afterwards. */
    void (*end_thread)(Thread *thread);
    /* In exit, after the program's own handlers and destructors. */
    void (*end_process)(Thread *thread);
} TopicHooks;

#pragma GCC visibility pop
