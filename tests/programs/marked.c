/* Makes marks, as its argument says. It is C and C++ alike. */
#include "burn.h"

#include <sonde/mark.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void repeat(const char *name, long count)
{
    for (long i = 0; i < count; i++) {
        SONDE_MARK_SCOPE(name);
    }
}

static void *in_thread(void *unused)
{
    (void)unused;
    repeat("thread", 1000);
    return NULL;
}

static void nest(void)
{
    SondeMark outer = sonde_mark_begin("outer");
    for (int i = 0; i < 3; i++) {
        SONDE_MARK_SCOPE("inner");
        burn(10);
    }
    sonde_mark("instant");
    sonde_mark_end_with(&outer, "the detail");
}

static void spread(void)
{
    for (int fd = 3; fd < 256; fd++)
        close(fd);
    if (fork() == 0) {
        repeat("child", 500);
        _exit(0);
    }
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, in_thread, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    wait(NULL);
}

/* It says when it is ready, and goes on when its input ends. */
static void flood(void)
{
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    errno = EDOM;
    repeat("flood", 100000);
    puts(errno == EDOM ? "unharmed" : "errno changed");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        nest();
    else if (strcmp(argv[1], "spread") == 0)
        spread();
    else if (strcmp(argv[1], "flood") == 0)
        flood();
    else
        for (int i = 1; i < argc; i++) {
            SONDE_MARK_SCOPE(argv[i]);
            usleep(5000);
        }
    return 0;
}
