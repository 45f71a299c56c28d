/* Memory that a file's bytes are read into. A block that has been let go is used again: memory that
 * is new to the process costs more to touch than it does to fill. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    BLOCK_SIZE = 512 * 1024,
};

typedef struct BlockPool BlockPool;

BlockPool *block_pool_new(void);
/* Its blocks may outlive it. */
void block_pool_free(BlockPool *pool);

uint64_t block_pool_bytes_in_use(BlockPool *pool);

/* BLOCK_SIZE bytes, which the caller may write to through `bytes`. Any thread may release it. */
GBytes *block_pool_take(BlockPool *pool, uint8_t **bytes);
