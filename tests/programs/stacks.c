/* Spends its time under the kind of stack that its first argument names. */
#include "burn.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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

static NOINLINE void through_plt(int unused)
{
    static const char *volatile text = "";
    for (int64_t end = thread_nanoseconds() + 2 * MILLISECONDS * 1000000LL;
         thread_nanoseconds() < end;) {
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("" : : "r"(strlen(text)));
    }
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
#endif

static const struct {
    const char *name;
    void (*run)(int number);
} kinds[] = {
    {"plain", plain},         {"signal", interrupted}, {"alternate", on_alternate_stack},
    {"plt", through_plt},     {"vdso", in_vdso},       {"fork", forked},
    {"thread", threaded},     {"deep", deep},
#ifdef __x86_64__
    {"generated", generated},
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
