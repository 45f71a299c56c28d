/* Waits for other threads. A lock is tried first, so one that is free costs no clock and no stack.
 * The stack of a mutex's holder is taken as it lets go, and only if somebody is waiting. */
#include "collector/wrappers.h"
#include "core/lock_message.h"
#include "core/nanoseconds.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>

enum {
    DEMAND_SLOTS = 4093,
    GAVE_UP = 1, /* Since the last release. */
    ONE_WAITER = 2,
    ROBUST_MUTEX = 16, /* Among the bits of its kind. */
    SEEMS_FREE = -1,
};

/* Who wants the mutexes of each slot. Sharing one costs only needless messages. */
static _Atomic uint32_t demands[DEMAND_SLOTS];

static _Atomic uint32_t *demand_for(uintptr_t mutex)
{
    return &demands[(uint32_t)mutex % DEMAND_SLOTS];
}

static void start_process(Thread *thread, bool by_fork)
{
    for (size_t i = 0; by_fork && i < DEMAND_SLOTS; i++) {
        if (demands[i])
            demands[i] = 0;
    }
}

const TopicHooks lock_hooks = {.start_process = start_process};

static uintptr_t link_address_of(void *variable)
{
    struct dl_find_object object;
    if (!variable || _dl_find_object(variable, &object) != 0)
        return 0;
    return (uintptr_t)variable - object.dlfo_link_map->l_addr;
}

/* `start` stays 0 if the wait is not recorded. */
static LockMessage begin_wait(LockKind kind, void *lock)
{
    LockMessage wait = {(uintptr_t)lock, .kind = kind};
    Thread *thread = collector_enter(TOPIC_LOCKS);
    if (!thread)
        return wait;
    if (!collector_is_paused()) {
        if (kind == LOCK_MUTEX) {
            *demand_for((uintptr_t)lock) += ONE_WAITER;
            wait.owner = ((const pthread_mutex_t *)lock)->__data.__owner;
        }
        wait.start = collector_now();
        wait.link_address = link_address_of(lock);
        wait.stack = collector_stack(thread);
        collector_send(thread, MESSAGE_LOCK_WAIT, &wait, sizeof wait);
    }
    collector_leave(thread);
    return wait;
}

/* The lock itself may be gone by now. */
static int end_wait(const LockMessage *wait, int result)
{
    if (!wait->start)
        return result;
    bool is_taken = result == 0 || result == EOWNERDEAD;
    if (wait->kind == LOCK_MUTEX) {
        if (!is_taken)
            *demand_for((uintptr_t)wait->address) |= GAVE_UP;
        *demand_for((uintptr_t)wait->address) -= ONE_WAITER;
    }
    Thread *thread = collector_enter(TOPIC_LOCKS);
    if (thread) {
        collector_send(thread, is_taken ? MESSAGE_LOCK_TAKEN : MESSAGE_LOCK_MISSED, wait,
                       sizeof *wait);
        collector_leave(thread);
    }
    return result;
}

static __attribute__((noinline)) void report_release(const pthread_mutex_t *mutex)
{
    /* A recursive mutex that stays held. */
    if (mutex->__data.__count > 1)
        return;
    Thread *thread = collector_enter(TOPIC_LOCKS);
    if (!thread)
        return;
    *demand_for((uintptr_t)mutex) &= ~(uint32_t)GAVE_UP;
    LockMessage release = {(uintptr_t)mutex, .stack = collector_stack(thread)};
    collector_send(thread, MESSAGE_LOCK_RELEASE, &release, sizeof release);
    collector_leave(thread);
}

static inline void precede_release(const pthread_mutex_t *mutex)
{
    if (collector_wants(TOPIC_LOCKS) &&
        UNLIKELY(atomic_load_explicit(demand_for((uintptr_t)mutex), memory_order_relaxed)))
        report_release(mutex);
}

static int wrap_pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    precede_release(mutex);
    return REAL(pthread_mutex_unlock)(mutex);
}

typedef const struct timespec *Deadline;

/* libc may refuse any other even if the lock is free, so then it must not be tried first. */
static bool is_valid(clockid_t clock, Deadline deadline)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) &&
           (!deadline || (deadline->tv_nsec >= 0 && deadline->tv_nsec < NS_PER_SECOND));
}

/* libc's trylock leaves a robust mutex locked if it is beyond recovery, so that is only looked at.
 */
static inline int try_mutex(pthread_mutex_t *mutex)
{
    if (UNLIKELY(mutex->__data.__kind & ROBUST_MUTEX))
        return mutex->__data.__lock ? EBUSY : SEEMS_FREE;
    return pthread_mutex_trylock(mutex);
}

/* Answers as the other attempts do: EBUSY if it would have to wait. */
static int try_semaphore(sem_t *semaphore)
{
    int saved_errno = errno;
    int result = sem_trywait(semaphore);
    errno = saved_errno;
    return result == 0 ? 0 : EBUSY;
}

/* sem_wait and sem_timedwait act on a cancellation even when they need not wait. */
static int cancel_or_try_semaphore(sem_t *semaphore)
{
    pthread_testcancel();
    return try_semaphore(semaphore);
}

static int try_condition(pthread_mutex_t *mutex)
{
    precede_release(mutex);
    return EBUSY;
}

/* `attempt` gives the call's result, or EBUSY, or SEEMS_FREE. */
#define DEFINE_WAIT(id, kind, lock, is_sound, attempt, parameters, arguments)                      \
    static int wrap_##id parameters                                                                \
    {                                                                                              \
        if (!collector_wants(TOPIC_LOCKS) || !(is_sound))                                          \
            return REAL(id) arguments;                                                             \
        int result = attempt;                                                                      \
        if (UNLIKELY(result == SEEMS_FREE))                                                        \
            return REAL(id) arguments;                                                             \
        if (LIKELY(result != EBUSY))                                                               \
            return result;                                                                         \
        LockMessage wait = begin_wait(kind, lock);                                                 \
        return end_wait(&wait, REAL(id) arguments);                                                \
    }

#define DEFINE_PLAIN(id, kind, Type, try)                                                          \
    DEFINE_WAIT(id, kind, lock, true, try(lock), (Type lock), (lock))
#define DEFINE_TIMED(id, kind, Type, try)                                                          \
    DEFINE_WAIT(id, kind, lock, is_valid(CLOCK_REALTIME, deadline), try(lock),                     \
                (Type lock, Deadline deadline), (lock, deadline))
#define DEFINE_CLOCKED(id, kind, Type, try)                                                        \
    DEFINE_WAIT(id, kind, lock, is_valid(clock, deadline), try(lock),                              \
                (Type lock, clockid_t clock, Deadline deadline), (lock, clock, deadline))
#define DEFINE_FORMS(prefix, suffix, ...)                                                          \
    DEFINE_PLAIN(prefix##suffix, __VA_ARGS__)                                                      \
    DEFINE_TIMED(prefix##timed##suffix, __VA_ARGS__)                                               \
    DEFINE_CLOCKED(prefix##clock##suffix, __VA_ARGS__)

#define DEFINE_SEMAPHORE(id, ...) DEFINE_PLAIN(id, LOCK_SEMAPHORE, sem_t *, cancel_or_try_semaphore)
#define DEFINE_CONDITION(id, ...)                                                                  \
    DEFINE_WAIT(id, LOCK_CONDITION, condition, true, try_condition(mutex),                         \
                (pthread_cond_t * condition, pthread_mutex_t * mutex), (condition, mutex))
#define DEFINE_TIMED_CONDITION(id, ...)                                                            \
    DEFINE_WAIT(id, LOCK_CONDITION, condition, true, try_condition(mutex),                         \
                (pthread_cond_t * condition, pthread_mutex_t * mutex, Deadline deadline),          \
                (condition, mutex, deadline))

/* clang-format off */
DEFINE_FORMS(pthread_mutex_, lock, LOCK_MUTEX, pthread_mutex_t *, try_mutex)
DEFINE_FORMS(pthread_rwlock_, rdlock, LOCK_READ, pthread_rwlock_t *, pthread_rwlock_tryrdlock)
DEFINE_FORMS(pthread_rwlock_, wrlock, LOCK_WRITE, pthread_rwlock_t *, pthread_rwlock_trywrlock)

SEMAPHORE_WRAPPERS(DEFINE_SEMAPHORE, DEFINE_SEMAPHORE)
DEFINE_TIMED(sem_timedwait, LOCK_SEMAPHORE, sem_t *, cancel_or_try_semaphore)
DEFINE_CLOCKED(sem_clockwait, LOCK_SEMAPHORE, sem_t *, try_semaphore)

CONDITION_WRAPPERS(DEFINE_CONDITION, DEFINE_CONDITION, pthread_cond_wait)
CONDITION_WRAPPERS(DEFINE_TIMED_CONDITION, DEFINE_TIMED_CONDITION, pthread_cond_timedwait)
DEFINE_WAIT(pthread_cond_clockwait, LOCK_CONDITION, condition, true, try_condition(mutex),
            (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, Deadline deadline),
            (condition, mutex, clock, deadline))

DEFINE_WAIT(pthread_barrier_wait, LOCK_BARRIER, barrier, true, EBUSY,
            (pthread_barrier_t *barrier), (barrier))

DEFINE_WAIT(pthread_join, LOCK_JOIN, NULL, true, EBUSY,
            (pthread_t thread, void **value), (thread, value))
DEFINE_WAIT(pthread_timedjoin_np, LOCK_JOIN, NULL, true, EBUSY,
            (pthread_t thread, void **value, Deadline deadline), (thread, value, deadline))
DEFINE_WAIT(pthread_clockjoin_np, LOCK_JOIN, NULL, true, EBUSY,
            (pthread_t thread, void **value, clockid_t clock, Deadline deadline),
            (thread, value, clock, deadline))

WRAPPERS_EXPORT(LOCK_WRAPPERS)
/* clang-format on */
