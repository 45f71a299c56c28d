/* usage: jumps FUNCTION [alternate]
 * A timer's handler jumps out of a loop of allocations, by that function, wherever it stops it.
 * Then `afterwards` allocates 1000 bytes. With `inside`, the jump stays within the handler, and the
 * program fails if the stopped call comes back with another errno. */
#include "burn.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

enum {
    JUMPS = 100,
};

static const char *way;
static sigjmp_buf home;
static volatile sig_atomic_t jumps;
static void *volatile held;

static void jump_inside(void)
{
    sigjmp_buf here;
    if (!sigsetjmp(here, 0))
        siglongjmp(here, 1);
    int saved_errno = errno;
    errno = EDOM;
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    errno = saved_errno;
}

static void handle(int number)
{
    jumps++;
    if (strcmp(way, "siglongjmp") == 0)
        siglongjmp(home, 1);
    if (strcmp(way, "longjmp") == 0)
        longjmp(home, 1);
    if (strcmp(way, "_longjmp") == 0)
        _longjmp(home, 1);
    jump_inside();
}

static NOINLINE void afterwards(void)
{
    held = malloc(1000);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    way = argv[1];
    char alternate[64 * 1024];
    if (argc > 2)
        sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    sigsetjmp(home, 1);
    while (jumps < JUMPS) {
        int before = jumps;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
        /* It always fails, so that a jump cannot damage the allocator. */
        while (jumps == before) {
            static volatile size_t impossible = SIZE_MAX / 2;
            held = calloc(impossible, impossible);
            held = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            munmap(held, 1);
            if (errno == EDOM)
                return 1;
        }
    }
    afterwards();
    return 0;
}
