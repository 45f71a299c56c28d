/* usage: everything PROGRAM [ARGUMENT]...
 * Does a known amount of each thing that sonde records, and then runs the program.
 * The recordings in tests/old_files are of this, so add to it but change no amount. */
#include "burn.h"

#include <sonde/mark.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LAST_STEP = 2,
};

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept;

static NOINLINE void compute(void)
{
    SONDE_MARK_SCOPE("computing");
    burn(200);
}

static NOINLINE void nap(void)
{
    usleep(300000);
    KEEP_FRAME();
}

static NOINLINE void borrow(void)
{
    for (int i = 0; i < 10; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
}

static NOINLINE void keep(void)
{
    kept = malloc(5000);
}

static NOINLINE void lose(void)
{
    static void *volatile last;
    for (int i = 0; i < 4; i++)
        last = malloc(300);
    (void)last;
}

static NOINLINE void save(void)
{
    static const char block[512];
    int file = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 8; i++) {
        if (write(file, block, sizeof block) != sizeof block)
            abort();
    }
    close(file);
}

static NOINLINE void *wait_at_gate(void *unused)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    return unused;
}

static NOINLINE void hold_gate(void)
{
    pthread_t waiter;
    pthread_mutex_lock(&gate);
    pthread_create(&waiter, NULL, wait_at_gate, NULL);
    nap();
    pthread_mutex_unlock(&gate);
    pthread_join(waiter, NULL);
}

static NOINLINE void step(int number)
{
    if (number == LAST_STEP)
        _exit(0);
    usleep(2000 + 1000 * number);
    KEEP_FRAME();
}

/* A timed call that never returns earns the recording a notice. */
static NOINLINE void quit_early(void)
{
    if (fork() == 0)
        step(LAST_STEP);
    wait(NULL);
}

int main(int argc, char **argv)
{
    compute();
    borrow();
    keep();
    lose();
    save();
    hold_gate();
    for (int i = -1; i < LAST_STEP; i++)
        step(i);
    quit_early();
    if (argc > 1 && fork() == 0) {
        execvp(argv[1], argv + 1);
        _exit(1);
    }
    wait(NULL);
    return 0;
}
