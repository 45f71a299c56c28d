/* Waits of every kind. Each scene prints how long its waits took by its own clock. */
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noipa)) static

static pthread_mutex_t account = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t gate;
static sem_t tokens;
static _Atomic int holding;
static _Atomic int waiting;

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static struct timespec *later(clockid_t clock)
{
    static struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += 60;
    return &time;
}

static int main_thread_sleeps(void)
{
    char line[64] = "";
    FILE *file = fopen("/proc/self/stat", "r");
    assert(file && fgets(line, sizeof line, file));
    fclose(file);
    return strstr(line, ") S ") != NULL;
}

/* So a wait lasts at least 80 ms, and at most what the waiter measures around it. */
static void linger(void)
{
    holding = 1;
    while (!waiting || !main_thread_sleeps())
        usleep(100);
    usleep(80000);
}

#define HOLDER(name, before, after)                                                                \
    NAMED void *name(void *unused)                                                                 \
    {                                                                                              \
        before;                                                                                    \
        linger();                                                                                  \
        after;                                                                                     \
        return NULL;                                                                               \
    }
HOLDER(hold_mutex, pthread_mutex_lock(&account), pthread_mutex_unlock(&account))
HOLDER(hold_table, pthread_rwlock_wrlock(&table), pthread_rwlock_unlock(&table))
HOLDER(announce, , pthread_mutex_lock(&ledger); pthread_cond_signal(&news);
       pthread_mutex_unlock(&ledger))
HOLDER(post, , sem_post(&tokens))
HOLDER(arrive, , pthread_barrier_wait(&gate))
HOLDER(idle, , )

#define WAITER(name, holder, call, after)                                                          \
    NAMED void name(void)                                                                          \
    {                                                                                              \
        pthread_t other;                                                                           \
        holding = waiting = 0;                                                                     \
        pthread_create(&other, NULL, holder, NULL);                                                \
        while (!holding)                                                                           \
            usleep(100);                                                                           \
        long long start = now();                                                                   \
        waiting = 1;                                                                               \
        errno = EDOM;                                                                              \
        int result = call;                                                                         \
        long long end = now();                                                                     \
        assert(errno == EDOM && (result == 0 || holder == arrive));                                \
        after;                                                                                     \
        while (holder != idle && pthread_tryjoin_np(other, NULL) != 0)                             \
            usleep(100);                                                                           \
        printf(#name " %lld\n", end - start);                                                      \
    }
#define TIMED later(CLOCK_REALTIME)
#define CLOCKED CLOCK_MONOTONIC, later(CLOCK_MONOTONIC)
#define FORMS(name, holder, prefix, suffix, after, ...)                                            \
    WAITER(name##_plain, holder, prefix##suffix(__VA_ARGS__), after)                               \
    WAITER(name##_timed, holder, prefix##timed##suffix(__VA_ARGS__, TIMED), after)                 \
    WAITER(name##_clocked, holder, prefix##clock##suffix(__VA_ARGS__, CLOCKED), after)
#define RUN_FORMS(name) name##_plain(), name##_timed(), name##_clocked()

FORMS(mutex, hold_mutex, pthread_mutex_, lock, pthread_mutex_unlock(&account), &account)
FORMS(reader, hold_table, pthread_rwlock_, rdlock, pthread_rwlock_unlock(&table), &table)
FORMS(writer, hold_table, pthread_rwlock_, wrlock, pthread_rwlock_unlock(&table), &table)
FORMS(condition, announce, pthread_cond_, wait, , &news, &ledger)
FORMS(semaphore, post, sem_, wait, , &tokens)
WAITER(barrier_plain, arrive, pthread_barrier_wait(&gate), )
WAITER(join_plain, idle, pthread_join(other, NULL), )
WAITER(join_timed, idle, pthread_timedjoin_np(other, NULL, TIMED), )
WAITER(join_clocked, idle, pthread_clockjoin_np(other, NULL, CLOCKED), )

static void every_form(void)
{
    pthread_mutex_lock(&ledger);
    RUN_FORMS(mutex), RUN_FORMS(reader), RUN_FORMS(writer), RUN_FORMS(condition);
    RUN_FORMS(semaphore), RUN_FORMS(join), barrier_plain();
}

NAMED void *cross(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&gate);
    waiting++;
    pthread_mutex_lock(first == &account ? &ledger : &account);
    abort();
}

static void deadlock(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, cross, &account);
    pthread_create(&thread, NULL, cross, &ledger);
    while (waiting < 2)
        usleep(100);
    long long start = now();
    usleep(1200000);
    printf("cross %lld\n", 2 * (now() - start));
    fflush(stdout);
    raise(SIGKILL);
}

static void *abandon(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void beyond_recovery(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_t mutex;
    pthread_mutex_init(&mutex, &attributes);
    pthread_t thread;
    pthread_create(&thread, NULL, abandon, &mutex);
    pthread_join(thread, NULL);
    assert(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    for (int i = 0; i < 3; i++)
        assert(pthread_mutex_timedlock(&mutex, &(struct timespec){0}) == ENOTRECOVERABLE);
}

static void never_released(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, abandon, &ledger);
    pthread_join(thread, NULL);
    struct timespec *deadline = TIMED;
    deadline->tv_sec -= 59;
    assert(pthread_mutex_timedlock(&ledger, deadline) == ETIMEDOUT);
}

/* Whatever libc answers without waiting, it must still answer. */
static void answers(void)
{
    for (int i = 0; i < 100000; i++) {
        pthread_mutex_lock(&account);
        pthread_mutex_unlock(&account);
    }
    beyond_recovery();
    struct timespec bad = {0, -1};
    assert(pthread_rwlock_timedrdlock(&table, &bad) == EINVAL);
    assert(pthread_mutex_clocklock(&account, CLOCK_PROCESS_CPUTIME_ID, TIMED) == EINVAL);
    sem_post(&tokens);
    assert(sem_timedwait(&tokens, &bad) == -1 && errno == EINVAL);
    assert(sem_wait(&tokens) == 0);
    assert(sem_timedwait(&tokens, &(struct timespec){0}) == -1 && errno == ETIMEDOUT);
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    assert(pthread_mutex_lock(&checked) == 0);
    assert(pthread_mutex_lock(&checked) == EDEADLK);
}

int main(int argc, char **argv)
{
    pthread_barrier_init(&gate, NULL, 2);
    sem_init(&tokens, 0, 0);
    if (strcmp(argv[1], "forms") == 0)
        every_form();
    else if (strcmp(argv[1], "mutex") == 0)
        mutex_plain();
    else if (strcmp(argv[1], "deadlock") == 0)
        deadlock();
    else if (strcmp(argv[1], "abandoned") == 0)
        never_released();
    else
        answers();
    return 0;
}
