/* usage: load processes|threads|steady|work COUNT
 * Puts a recorder under load, and keeps its own account, which it prints last: "done", the number
 * of tasks that it started, and the nanoseconds of CPU time that it and they spent.
 *
 * processes  COUNT short processes, four at a time, each of which runs this program anew
 * threads    COUNT threads, all alive at once, each of which spends 2 ms in `in_thread`
 * steady     COUNT seconds of work, allocations, writes and new tasks, on a tenth of a CPU
 * work       COUNT rounds of the same with no pause, after printing "started" */
#include "burn.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    AT_ONCE = 4,
    BLOCKS = 100,
    BLOCK_SIZE = 1000,
    STACK_SIZE = 256 * 1024,
};

static long tasks;

static void start_process(void)
{
    pid_t child;
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){"load", NULL}, environ) != 0)
        errx(1, "cannot start a process");
    tasks++;
}

static void await_process(void)
{
    int status;
    if (wait(&status) < 0 || status != 0)
        errx(1, "a process failed");
}

static void run_processes(long count)
{
    for (long i = 0; i < count + AT_ONCE; i++) {
        if (i >= AT_ONCE)
            await_process();
        if (i < count)
            start_process();
    }
}

static NOINLINE void *in_thread(void *barrier)
{
    pthread_barrier_wait(barrier);
    burn(2);
    pthread_barrier_wait(barrier);
    return NULL;
}

static void run_threads(long count)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    for (long i = 0; i < count; i++, tasks++) {
        if (pthread_create(&threads[i], &attributes, in_thread, &barrier) != 0)
            errx(1, "cannot start a thread");
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static NOINLINE void allocate(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        void *volatile block = malloc(BLOCK_SIZE);
        free(block);
    }
}

static NOINLINE void one_round(void)
{
    burn(10);
    allocate();
    int sink = open("/dev/null", O_WRONLY);
    if (write(sink, "x", 1) != 1)
        err(1, "/dev/null");
    close(sink);
    run_threads(1);
    start_process();
    await_process();
}

static void run_steadily(long seconds)
{
    for (time_t end = time(NULL) + seconds; time(NULL) < end; usleep(150000))
        one_round();
}

static void run_rounds(long count)
{
    puts("started");
    fflush(stdout);
    for (long i = 0; i < count; i++)
        one_round();
}

static long long nanoseconds_of(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000000LL +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000LL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 0;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "processes") == 0)
        run_processes(count);
    else if (strcmp(argv[1], "threads") == 0)
        run_threads(count);
    else if (strcmp(argv[1], "steady") == 0)
        run_steadily(count);
    else
        run_rounds(count);
    printf("done %ld %lld\n", tasks, nanoseconds_of(RUSAGE_SELF) + nanoseconds_of(RUSAGE_CHILDREN));
    return 0;
}
