#include "perfdata/block.h"

enum {
    MOST_SPARE_BLOCKS = 64,
};

struct BlockPool {
    GAsyncQueue *spare; /* Of Block, the latest first, since it may still be in the cache. */
};

typedef struct {
    GAsyncQueue *home; /* A reference, while the block is in use. */
    uint8_t bytes[BLOCK_SIZE];
} Block;

BlockPool *block_pool_new(void)
{
    BlockPool *pool = g_new(BlockPool, 1);
    pool->spare = g_async_queue_new_full(g_free);
    return pool;
}

void block_pool_free(BlockPool *pool)
{
    g_async_queue_unref(pool->spare);
    g_free(pool);
}

static void release(void *data)
{
    Block *block = data;
    GAsyncQueue *home = block->home;
    if (g_async_queue_length(home) < MOST_SPARE_BLOCKS)
        g_async_queue_push_front(home, block);
    else
        g_free(block);
    g_async_queue_unref(home);
}

GBytes *block_pool_take(BlockPool *pool, uint8_t **bytes)
{
    Block *block = g_async_queue_try_pop(pool->spare);
    if (!block)
        block = g_new(Block, 1);
    block->home = g_async_queue_ref(pool->spare);
    *bytes = block->bytes;
    return g_bytes_new_with_free_func(block->bytes, BLOCK_SIZE, release, block);
}
