/* usage: timed SCENE [ARGUMENT]...
 * Programs that a profiler's timers and signals could mislead or harm. Each checks what it can
 * itself, and says "ok" at the end. */
#include "burn.h"

#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define BURNER(name)                                                                               \
    NOINLINE static void *name(void *milliseconds)                                                 \
    {                                                                                              \
        burn((int)(intptr_t)milliseconds);                                                         \
        return NULL;                                                                               \
    }
BURNER(in_main)
BURNER(in_thread)
BURNER(in_brief)
BURNER(in_child)
BURNER(in_program)

static char **arguments;
static volatile sig_atomic_t caught;

static void run_thread(void *(*routine)(void *), intptr_t milliseconds)
{
    pthread_t thread;
    assert(pthread_create(&thread, NULL, routine, (void *)milliseconds) == 0);
    assert(pthread_join(thread, NULL) == 0);
}

static void reap(pid_t child)
{
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

static int named(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    in_thread((void *)200);
    return 0;
}

static void program(void)
{
    in_program((void *)100);
    _exit(0);
}

static void family(void)
{
    thrd_t thread;
    assert(thrd_create(&thread, named, NULL) == thrd_success);
    in_main((void *)300);
    thrd_join(thread, NULL);
    char *words[] = {arguments[0], "program", NULL};
    pid_t child = fork();
    if (child == 0) {
        in_child((void *)100);
        execv(words[0], words);
    }
    reap(child);
    assert(posix_spawn(&child, words[0], NULL, NULL, words, environ) == 0);
    reap(child);
}

/* Each is shorter than a tick. */
static void brief(void)
{
    for (int i = 0; i < 200; i++)
        run_thread(in_brief, 1);
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    printf("%lld ", used.tv_sec * 1000000000LL + used.tv_nsec);
}

static void count(int number)
{
    caught++;
}

static void set_all(void (*handler)(int))
{
    for (int number = 1; number < NSIG; number++)
        signal(number, handler);
}

static void signals(void)
{
    set_all(count);
    in_main((void *)100);
    set_all(SIG_DFL);
    in_main((void *)100);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    run_thread(in_thread, 200);
    in_main((void *)100);
    assert(caught == 0 && sigtimedwait(&all, NULL, &(struct timespec){0}) < 0);
}

/* Most of its ticks come in the kernel. */
static void calls(void)
{
    static char bytes[1 << 18];
    int zero = open("/dev/zero", O_RDONLY);
    while (thread_nanoseconds() < 300 * 1000 * 1000) {
        assert(read(zero, bytes, sizeof bytes) == sizeof bytes);
        assert(nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL) == 0);
        assert(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 1000}, NULL) == 0);
    }
}

static void *guarded(size_t size)
{
    char *memory =
        mmap(NULL, size + 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 65536, PROT_NONE);
    return memory + 65536;
}

static void burn_in_handler(int number)
{
    in_child((void *)50);
    caught++;
}

static void small_stack(void)
{
    stack_t former;
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 512;
    in_child(0);
    assert(sigaltstack(&(stack_t){.ss_sp = guarded(size), .ss_size = size}, &former) == 0);
    assert(former.ss_flags == SS_DISABLE);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = burn_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
    in_main((void *)300);
    assert(caught == 1);
}

static void spin(void)
{
    in_main((void *)300);
}

/* Its stack has no room for a signal's frame. */
static void coroutine(void)
{
    static ucontext_t outer, inner;
    in_child(0);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = guarded(1024), .ss_size = 1024};
    inner.uc_link = &outer;
    makecontext(&inner, spin, 0);
    swapcontext(&outer, &inner);
}

static void clean_up(void *unused)
{
    caught++;
}

static void *sleep_for_ever(void *unused)
{
    pthread_cleanup_push(clean_up, NULL);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel(void)
{
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, sleep_for_ever, NULL);
        in_main((void *)100);
        pthread_cancel(thread);
        assert(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    assert(caught == 3);
}

/* A tick is pending at each exec, and the last program has no collector to take it. */
static void execs(void)
{
    int left = atoi(arguments[2]);
    if (left == 0) {
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){0}, NULL, sizeof(uint64_t));
        in_main((void *)20);
        return;
    }
    char next[16];
    snprintf(next, sizeof next, "%d", left - 1);
    uint64_t all = UINT64_MAX;
    /* Only the system call itself can hold back libc's own signals. */
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    in_child((void *)6);
    execve(arguments[0], (char *[]){arguments[0], "execs", next, NULL}, left > 1 ? environ : NULL);
    abort();
}

/* The libraries take each other's place. */
static void plugins(void)
{
    for (char **path = arguments + 2; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        ((void (*)(void))dlsym(library, "enter"))();
        dlclose(library);
    }
}

NOINLINE static void leak(void)
{
    void *volatile block = malloc(12345);
    (void)block;
}

#ifdef PLUGIN
BURNER(PLUGIN)

void enter(void)
{
    PLUGIN((void *)150);
    KEEP_FRAME();
}
#endif

int main(int count, char **words)
{
#define SCENE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(program), SCENE(family),      SCENE(brief),     SCENE(signals),
                  SCENE(calls),   SCENE(small_stack), SCENE(coroutine), SCENE(cancel),
                  SCENE(execs),   SCENE(plugins),     SCENE(leak),      SCENE(spin)};
    arguments = words;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(words[1], scenes[i].name) == 0) {
            scenes[i].play();
            puts("ok");
            return 0;
        }
    }
    return 2;
}
