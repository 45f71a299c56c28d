/* usage: puppet [ORDER NUMBER]...
 * Carries out the orders on its command line or, with none, those on its standard input. There it
 * first prints its process id and its standing thread's id, and then "done" after each order.
 * Most orders spend NUMBER milliseconds of CPU time in the function in_ORDER. */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define BURNER(name)                                                                               \
    static NOINLINE void name(int milliseconds)                                                    \
    {                                                                                              \
        burn(milliseconds);                                                                        \
    }

BURNER(in_main)
BURNER(in_warm_up)
BURNER(in_thread)
BURNER(in_new_thread)
BURNER(in_child)
BURNER(in_descendant)

/* The thread that exists from the start. */
static struct {
    pid_t tid;
    int milliseconds;
    sem_t ordered;
    sem_t done;
} standing;

static void *serve(void *unused)
{
    standing.tid = gettid();
    for (;;) {
        sem_post(&standing.done);
        sem_wait(&standing.ordered);
        in_thread(standing.milliseconds);
    }
    return NULL;
}

static void order_thread(int milliseconds)
{
    standing.milliseconds = milliseconds;
    sem_post(&standing.ordered);
    sem_wait(&standing.done);
}

static void *run_new_thread(void *milliseconds)
{
    in_new_thread(*(int *)milliseconds);
    return NULL;
}

static void order_new_thread(int milliseconds)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_new_thread, &milliseconds);
    pthread_join(thread, NULL);
}

static void order_child(int milliseconds)
{
    if (fork() == 0) {
        in_child(milliseconds);
        _exit(0);
    }
    wait(NULL);
}

/* A grandchild, after an exec. */
static void order_descendant(int milliseconds)
{
    char number[16];
    snprintf(number, sizeof number, "%d", milliseconds);
    if (fork() == 0) {
        if (fork() == 0)
            execl("/proc/self/exe", "puppet", "executed", number, NULL);
        wait(NULL);
        _exit(0);
    }
    wait(NULL);
}

static NOINLINE void in_kernel(int milliseconds)
{
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    int64_t end = thread_nanoseconds() + (int64_t)milliseconds * 1000000;
    /* A look at the clock is a system call too, and can cost a tenth of a read. */
    for (int reads = 0; reads % 16 || thread_nanoseconds() < end; reads++) {
        if (read(zeros, buffer, sizeof buffer) <= 0)
            break;
    }
    close(zeros);
}

static NOINLINE void in_vdso(int milliseconds)
{
    int64_t end = thread_nanoseconds() + (int64_t)milliseconds * 1000000;
    while (thread_nanoseconds() < end) {
        struct timespec resolution;
        for (int i = 0; i < 10000; i++)
            clock_getres(CLOCK_MONOTONIC, &resolution);
    }
}

/* Holds the value of $SECRET on the stack, and in no other way gives it out. */
static NOINLINE void in_secret(int milliseconds)
{
    char secret[64];
    snprintf(secret, sizeof secret, "%s", getenv("SECRET"));
    burn(milliseconds);
    __asm__ volatile("" : : "r"(secret) : "memory");
}

/* Takes one page fault on each of this many pages, which begin at a fixed address. */
static NOINLINE void in_faults(int pages)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (size_t)pages * page;
    volatile char *memory = mmap((void *)0x20000000, size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    munmap((void *)memory, size);
}

static void *idle(void *unused)
{
    pause();
    return NULL;
}

static void start_idle_threads(int count)
{
    for (pthread_t thread; count > 0; count--)
        pthread_create(&thread, NULL, idle, NULL);
}

static void sleep_milliseconds(int milliseconds)
{
    usleep(1000 * milliseconds);
}

static void raise_signal(int number)
{
    raise(number);
}

static void exit_with_signal_number(int number)
{
    _exit(number);
}

static void catch_signal(int number)
{
    signal(number, exit_with_signal_number);
}

static void say_signal(int number)
{
    write(STDOUT_FILENO, "signal\n", strlen("signal\n"));
}

static void count_signal(int number)
{
    signal(number, say_signal);
}

static const struct {
    const char *name;
    void (*run)(int number);
} orders[] = {
    {"main", in_main},
    {"warm_up", in_warm_up},
    {"thread", order_thread},
    {"new_thread", order_new_thread},
    {"child", order_child},
    {"descendant", order_descendant},
    {"executed", in_descendant},
    {"kernel", in_kernel},
    {"vdso", in_vdso},
    {"secret", in_secret},
    {"faults", in_faults},
    {"idle_threads", start_idle_threads},
    {"sleep", sleep_milliseconds},
    {"raise", raise_signal},
    {"catch", catch_signal},
    {"count", count_signal},
    {"exit", exit},
};

static void obey(const char *name, const char *number)
{
    for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
        if (strcmp(name, orders[i].name) == 0) {
            orders[i].run((int)strtol(number, NULL, 10));
            return;
        }
    }
    abort();
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sem_init(&standing.ordered, 0, 0);
    sem_init(&standing.done, 0, 0);
    pthread_create(&thread, NULL, serve, NULL);
    sem_wait(&standing.done);

    for (int i = 1; i + 1 < argc; i += 2)
        obey(argv[i], argv[i + 1]);
    if (argc > 1)
        return 0;

    dprintf(STDOUT_FILENO, "%d %d\n", getpid(), standing.tid);
    for (char name[32], number[32]; scanf("%31s %31s", name, number) == 2;) {
        obey(name, number);
        dprintf(STDOUT_FILENO, "done\n");
    }
    return 0;
}
