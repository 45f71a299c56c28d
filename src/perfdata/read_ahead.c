#include "perfdata/read_ahead.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

enum {
    PORTIONS_AHEAD = 12,
    /* Waking the thread for each would cost a good part of what it saves. */
    PORTIONS_PER_WAKING = 6,
};

struct ReadAhead {
    int fd;
    uint64_t remaining;
    size_t margin;
    BlockPool *pool;
    GThread *thread;

    GMutex lock;
    GCond changed; /* At most one of the two threads waits for it. */
    Portion ring[PORTIONS_AHEAD];
    uint64_t made;
    uint64_t taken;
    bool stopping;
};

static Portion read_portion(ReadAhead *ahead)
{
    Portion portion = {0};
    portion.block = block_pool_take(ahead->pool, &portion.bytes);
    portion.bytes += ahead->margin;
    size_t wanted = MIN(BLOCK_SIZE - ahead->margin, ahead->remaining);
    ssize_t got = TEMP_FAILURE_RETRY(read(ahead->fd, portion.bytes, wanted));
    if (got < 0)
        portion.failure = errno;
    else
        portion.size = (size_t)got;
    ahead->remaining -= portion.size;
    return portion;
}

static void *run(void *data)
{
    ReadAhead *ahead = data;
    for (bool goes_on = true; goes_on;) {
        Portion portion = read_portion(ahead);
        g_mutex_lock(&ahead->lock);
        ahead->ring[ahead->made++ % PORTIONS_AHEAD] = portion;
        ahead->stopping |= portion.size == 0;
        g_cond_signal(&ahead->changed);
        while (ahead->made - ahead->taken == PORTIONS_AHEAD && !ahead->stopping)
            g_cond_wait(&ahead->changed, &ahead->lock);
        goes_on = !ahead->stopping;
        g_mutex_unlock(&ahead->lock);
    }
    return NULL;
}

ReadAhead *read_ahead_new(int fd, uint64_t size, size_t margin, BlockPool *pool)
{
    ReadAhead *ahead = g_new(ReadAhead, 1);
    *ahead = (ReadAhead){.fd = fd, .remaining = size, .margin = margin, .pool = pool};
    g_mutex_init(&ahead->lock);
    g_cond_init(&ahead->changed);
    ahead->thread = g_thread_try_new("sonde-read", run, ahead, NULL);
    if (!ahead->thread)
        g_clear_pointer(&ahead, read_ahead_free);
    return ahead;
}

void read_ahead_free(ReadAhead *ahead)
{
    g_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    g_cond_signal(&ahead->changed);
    g_mutex_unlock(&ahead->lock);
    g_clear_pointer(&ahead->thread, g_thread_join);
    for (; ahead->taken < ahead->made; ahead->taken++)
        g_bytes_unref(ahead->ring[ahead->taken % PORTIONS_AHEAD].block);
    g_cond_clear(&ahead->changed);
    g_mutex_clear(&ahead->lock);
    g_free(ahead);
}

Portion read_ahead_next(ReadAhead *ahead)
{
    Portion portion = {0};
    g_mutex_lock(&ahead->lock);
    while (ahead->taken == ahead->made && !ahead->stopping)
        g_cond_wait(&ahead->changed, &ahead->lock);
    if (ahead->taken < ahead->made)
        portion = ahead->ring[ahead->taken++ % PORTIONS_AHEAD];
    if (ahead->made - ahead->taken == PORTIONS_AHEAD - PORTIONS_PER_WAKING)
        g_cond_signal(&ahead->changed);
    g_mutex_unlock(&ahead->lock);
    return portion;
}
