/* usage: pipeline JOBS
 * A reader feeds three workers through a pipe, and they queue for one lock to store what they have
 * made. So most threads are blocked most of the time. */
#include "burn.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WORKERS = 3,
};

static int queue[2];
static pthread_mutex_t store_lock = PTHREAD_MUTEX_INITIALIZER;

static NOINLINE void parse_request(void)
{
    burn(6);
    KEEP_FRAME();
}

static NOINLINE void render_reply(void)
{
    burn(12);
    KEEP_FRAME();
}

static NOINLINE void flush_to_disk(void)
{
    usleep(20 * 1000);
    KEEP_FRAME();
}

static NOINLINE void store_reply(void)
{
    pthread_mutex_lock(&store_lock);
    flush_to_disk();
    pthread_mutex_unlock(&store_lock);
    KEEP_FRAME();
}

static void *serve(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (char job; read(queue[0], &job, 1) == 1;) {
        parse_request();
        render_reply();
        store_reply();
    }
    return NULL;
}

static NOINLINE void accept_jobs(long count)
{
    for (; count > 0 && write(queue[1], "", 1) == 1; count--)
        usleep(10 * 1000);
    close(queue[1]);
    KEEP_FRAME();
}

int main(int count, char **words)
{
    static char *const names[WORKERS] = {"worker-1", "worker-2", "worker-3"};
    pthread_t workers[WORKERS];
    if (count != 2 || pipe(queue) != 0)
        return 1;
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, serve, names[i]);
    accept_jobs(strtol(words[1], NULL, 10));
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    return 0;
}
