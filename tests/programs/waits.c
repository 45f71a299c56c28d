/* Waits in the ways that its arguments name, each in a function of its own. For each it prints the
 * function and its time off the CPU in nanoseconds, by its own clocks, so that the answer holds on
 * a busy machine.
 *
 *     waits [nap|doze|burn|listen|stall|rally|crowd|fork|linger NUMBER]... [exec ORDER NUMBER...]
 */
#include "burn.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int there[2];
static int back[2];

/* Unlike the thread's CPU clock, this runs on while a virtual machine's host has the CPU, which is
 * no wait of the thread's. */
static int open_task_clock(void)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .exclude_kernel = 1};
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

static int64_t time_away(int task_clock)
{
    int64_t running;
    if (read(task_clock, &running, sizeof running) != sizeof running)
        abort();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - running;
}

#define TIMED(function, number)                                                                    \
    do {                                                                                           \
        int clock = open_task_clock();                                                             \
        int64_t before = time_away(clock);                                                         \
        function(number);                                                                          \
        dprintf(STDOUT_FILENO, #function " %lld\n", (long long)(time_away(clock) - before));       \
        close(clock);                                                                              \
    } while (0)

static void send_byte(const int *ends)
{
    if (write(ends[1], "", 1) != 1)
        abort();
}

static inline __attribute__((always_inline)) void take_byte(const int *ends)
{
    char byte;
    if (read(ends[0], &byte, 1) != 1)
        abort();
}

static pthread_t start_thread(void *(*work)(void *), int *number)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, number) != 0)
        abort();
    return thread;
}

static void share_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

static NOINLINE void in_nap(int milliseconds)
{
    usleep(milliseconds * 1000);
    KEEP_FRAME();
}

static NOINLINE void in_child(int milliseconds)
{
    usleep(milliseconds * 1000);
    KEEP_FRAME();
}

static NOINLINE void in_doze(int times)
{
    while (times--)
        usleep(200);
}

static NOINLINE void in_burn(int milliseconds)
{
    burn(milliseconds);
}

static NOINLINE void in_listen(int unused)
{
    take_byte(there);
}

/* A parent sleeps uninterruptibly until its vfork child ends, as it would for a disk. */
static NOINLINE void in_stall(int milliseconds)
{
    /* NOLINTBEGIN(clang-analyzer-*): the wait is the point. */
    if (vfork() == 0) {
        usleep(milliseconds * 1000);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*) */
}

static NOINLINE void in_serve(int times)
{
    while (times--) {
        send_byte(there);
        take_byte(back);
    }
}

static NOINLINE void in_return(int times)
{
    while (times--) {
        take_byte(there);
        send_byte(back);
    }
}

static NOINLINE void *in_linger(void *unused)
{
    for (;;)
        pause();
}

static void *speaker(void *milliseconds)
{
    pthread_setname_np(pthread_self(), "speaker");
    usleep(*(int *)milliseconds * 1000);
    send_byte(there);
    return NULL;
}

static void *partner(void *times)
{
    TIMED(in_return, *(int *)times);
    return NULL;
}

static void *rival(void *milliseconds)
{
    TIMED(in_burn, *(int *)milliseconds);
    return NULL;
}

static void obey_with_company(const char *order, int number)
{
    pthread_t thread;
    if (strcmp(order, "listen") == 0) {
        thread = start_thread(speaker, &number);
        TIMED(in_listen, 0);
    } else if (strcmp(order, "rally") == 0) {
        share_one_cpu();
        thread = start_thread(partner, &number);
        TIMED(in_serve, number);
    } else if (strcmp(order, "crowd") == 0) {
        share_one_cpu();
        thread = start_thread(rival, &number);
        TIMED(in_burn, number);
    } else {
        abort();
    }
    pthread_join(thread, NULL);
}

static void obey(const char *order, int number)
{
    if (strcmp(order, "nap") == 0) {
        TIMED(in_nap, number);
    } else if (strcmp(order, "doze") == 0) {
        TIMED(in_doze, number);
    } else if (strcmp(order, "burn") == 0) {
        TIMED(in_burn, number);
    } else if (strcmp(order, "stall") == 0) {
        TIMED(in_stall, number);
    } else if (strcmp(order, "linger") == 0) {
        while (number--)
            start_thread(in_linger, NULL);
    } else if (strcmp(order, "fork") != 0) {
        obey_with_company(order, number);
    } else if (fork() == 0) {
        TIMED(in_child, number);
        _exit(0);
    } else {
        while (wait(NULL) > 0)
            continue;
    }
}

int main(int count, char **words)
{
    if (pipe(there) != 0 || pipe(back) != 0)
        return 1;
    for (int i = 1; i + 1 < count; i += 2) {
        if (strcmp(words[i], "exec") == 0) {
            words[i] = words[0];
            return execv(words[0], words + i);
        }
        obey(words[i], (int)strtol(words[i + 1], NULL, 10));
    }
    return 0;
}
