/* Spends its time under the kind of stack that its first argument names. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MILLISECONDS = 100,
};

static NOINLINE void leaf(void)
{
    burn(MILLISECONDS);
}

static NOINLINE void middle(void)
{
    leaf();
    KEEP_FRAME();
}

static NOINLINE void plain(int unused)
{
    middle();
    KEEP_FRAME();
}

static NOINLINE void handler(int number)
{
    leaf();
    KEEP_FRAME();
}

static NOINLINE void interrupted(int flags)
{
    static char alternate[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static NOINLINE void on_alternate_stack(int unused)
{
    interrupted(SA_ONSTACK);
}

static NOINLINE void in_vdso(int unused)
{
    struct timespec now;
    for (int64_t end = thread_nanoseconds() + MILLISECONDS * 1000000LL;
         thread_nanoseconds() < end;) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

static NOINLINE void in_syscalls(int unused)
{
    for (int64_t end = thread_nanoseconds() + MILLISECONDS * 1000000LL;
         thread_nanoseconds() < end;) {
        for (int i = 0; i < 1000; i++)
            getppid();
    }
}

static NOINLINE void forked(int unused)
{
    if (fork() == 0)
        middle();
    else
        wait(NULL);
    KEEP_FRAME();
}

static NOINLINE void *thread_main(void *unused)
{
    middle();
    KEEP_FRAME();
    return NULL;
}

static NOINLINE void threaded(int unused)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

static NOINLINE void deep(int kilobytes)
{
    /* With the return address and padding, about a kilobyte. */
    char room[1000] = "";
    __asm__ volatile("" : : "r"(room) : "memory");
    if (kilobytes > 1)
        deep(kilobytes - 1);
    else
        leaf();
    __asm__ volatile("" : : "r"(room) : "memory");
}

#ifdef __x86_64__
/* Both call their argument with a word pushed. Only the first makes that a frame record. */
static const char with_record[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
static const char without_record[] = "\x55\x48\x31\xed\xff\xd7\x5d\xc3";

static NOINLINE void generated(int has_record)
{
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, has_record ? with_record : without_record, sizeof with_record);
    ((void (*)(void (*)(void)))code)(middle);
    KEEP_FRAME();
}

static void leave(int number)
{
    _exit(0);
}

/* A stub is too brief to be sampled for sure, so this one is made to jump to itself. */
static NOINLINE void through_plt(int unused)
{
    char *stub;
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(stub));
    char *jump = memmem(stub, 16, "\xff\x25", 2);
    int32_t distance;
    memcpy(&distance, jump + 2, sizeof distance);
    char *slot = jump + 6 + distance;
    mprotect(slot - (uintptr_t)slot % 4096, 4096, PROT_READ | PROT_WRITE);
    memcpy(slot, &stub, sizeof stub);

    signal(SIGVTALRM, leave);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = MILLISECONDS * 1000L}, NULL);
    getppid();
    KEEP_FRAME();
}
#endif

static const struct {
    const char *name;
    void (*run)(int number);
} kinds[] = {
    {"plain", plain},         {"signal", interrupted},   {"alternate", on_alternate_stack},
    {"vdso", in_vdso},        {"fork", forked},          {"thread", threaded},
    {"deep", deep},           {"syscalls", in_syscalls},
#ifdef __x86_64__
    {"generated", generated}, {"plt", through_plt},
#endif
};

int main(int count, char **arguments)
{
    for (size_t i = 0; count > 1 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(arguments[1], kinds[i].name) == 0) {
            kinds[i].run(count > 2 ? atoi(arguments[2]) : 0);
            return 0;
        }
    }
    return 2;
}
