/* Works in short rounds under a stack that no copy can hold, until a byte or the end of its input
 * tells it to move on. Built with -DLIBRARY, it is only `descend`. FRAME is that function's size.
 */
#include "burn.h"

#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef FRAME
#define FRAME 512
#endif

typedef void Descend(int depth, void (*bottom)(void));
Descend descend;

NOINLINE void descend(int depth, void (*bottom)(void))
{
    char room[FRAME];
    __asm__ volatile("" : : "r"(room) : "memory");
    if (depth > 1)
        descend(depth - 1, bottom);
    else
        bottom();
    __asm__ volatile("" : : "r"(room) : "memory");
}

#ifndef LIBRARY
enum {
    WORK_MS = 2,
    REST_MS = 20,
};

static int rounds;

/* Takes exactly one page fault. */
static NOINLINE void touch(volatile char *page, int round)
{
    *page = (char)round;
}

static NOINLINE void work(void)
{
    burn(WORK_MS);
}

static NOINLINE bool rest(void)
{
    char order;
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, REST_MS) <= 0 ||
           read(STDIN_FILENO, &order, 1) < 0;
}

static NOINLINE void toil(void)
{
    do {
        char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        touch(page, rounds++);
        munmap(page, 1);
        work();
    } while (rest());
}

static NOINLINE void once(void)
{
    poll(NULL, 0, REST_MS);
    KEEP_FRAME();
}

static NOINLINE void handler(int number)
{
    toil();
    KEEP_FRAME();
}

static NOINLINE void interrupted(void)
{
    static char alternate[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    KEEP_FRAME();
}

static void spawn_brief_ones(char **arguments)
{
    do {
        if (fork() == 0)
            _exit(execl(arguments[0], arguments[0], "brief", arguments[2], NULL));
        wait(NULL);
    } while (rest());
}

static Descend *load(const char *path)
{
    static void *library;
    if (library)
        dlclose(library);
    library = dlopen(path, RTLD_NOW);
    Descend *found = (Descend *)dlsym(library, "descend");
    dprintf(STDOUT_FILENO, "%p\n", (void *)found);
    return found;
}

/* walks MODE DEPTH [LIBRARY... | COMMAND...] */
int main(int count, char **arguments)
{
    const char *mode = arguments[1];
    int depth = atoi(arguments[2]);
    if (strcmp(mode, "libraries") == 0) {
        for (int i = 3; i < count; i++)
            load(arguments[i])(depth, toil);
    } else if (strcmp(mode, "spawn") == 0) {
        spawn_brief_ones(arguments);
    } else if (strcmp(mode, "brief") == 0) {
        descend(depth, work);
    } else if (strcmp(mode, "once") == 0) {
        /* First a child comes and goes, and the input ends. */
        if (fork() == 0)
            _exit(getchar());
        wait(NULL);
        descend(depth, once);
    } else if (strcmp(mode, "fork") == 0 && fork() != 0) {
        wait(NULL);
    } else {
        descend(depth, strcmp(mode, "signal") == 0 ? interrupted : toil);
        dprintf(STDOUT_FILENO, "%d\n", rounds);
        if (count > 3)
            return execv(arguments[3], arguments + 3);
    }
    return 0;
}
#endif
