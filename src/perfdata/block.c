#include "perfdata/block.h"

enum {
    MOST_SPARE_BLOCKS = 64,
};

/* Each block in use holds a reference. */
struct BlockPool {
    int in_use;         /* Atomic. */
    GAsyncQueue *spare; /* Of Block, the latest first, since it may still be in the cache. */
};

typedef struct {
    BlockPool *home;
    uint8_t bytes[BLOCK_SIZE];
} Block;

BlockPool *block_pool_new(void)
{
    BlockPool *pool = g_atomic_rc_box_new0(BlockPool);
    pool->spare = g_async_queue_new_full(g_free);
    return pool;
}

static void clear_pool(void *data)
{
    BlockPool *pool = data;
    g_async_queue_unref(pool->spare);
}

void block_pool_free(BlockPool *pool)
{
    g_atomic_rc_box_release_full(pool, clear_pool);
}

uint64_t block_pool_bytes_in_use(BlockPool *pool)
{
    return (uint64_t)g_atomic_int_get(&pool->in_use) * BLOCK_SIZE;
}

static void release(void *data)
{
    Block *block = data;
    BlockPool *home = block->home;
    if (g_async_queue_length(home->spare) < MOST_SPARE_BLOCKS)
        g_async_queue_push_front(home->spare, block);
    else
        g_free(block);
    g_atomic_int_add(&home->in_use, -1);
    block_pool_free(home);
}

GBytes *block_pool_take(BlockPool *pool, uint8_t **bytes)
{
    Block *block = g_async_queue_try_pop(pool->spare);
    if (!block)
        block = g_new(Block, 1);
    block->home = g_atomic_rc_box_acquire(pool);
    g_atomic_int_inc(&pool->in_use);
    *bytes = block->bytes;
    return g_bytes_new_with_free_func(block->bytes, BLOCK_SIZE, release, block);
}
