/* usage: relay
 * Beside many idle threads, one thread at a time works for 3 ms, starts its successor and exits. It
 * prints a line once it is under way, and ends with its standard input. */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *idle(void *unused)
{
    pause();
    return NULL;
}

static NOINLINE void *runner(void *unused)
{
    pthread_t successor;
    burn(3);
    pthread_create(&successor, NULL, runner, NULL);
    pthread_detach(successor);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 200; i++)
        pthread_create(&thread, NULL, idle, NULL);
    pthread_create(&thread, NULL, runner, NULL);
    dprintf(STDOUT_FILENO, "running\n");
    return getchar() != EOF;
}
