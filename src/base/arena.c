#include "base/arena.h"

#include "base/pages.h"

#include <stdalign.h>
#include <string.h>

enum {
    ALIGNMENT = 8,
    FIRST_BLOCK_SIZE = 2048,
    LARGEST_BLOCK_SIZE = 1 << 20,
};

typedef struct ArenaBlock {
    struct ArenaBlock *older;
    size_t size;
    alignas(ALIGNMENT) char bytes[];
} ArenaBlock;

static void add_block(Arena *arena, size_t at_least)
{
    size_t size =
        arena->blocks ? MIN(arena->blocks->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
    size = MAX(size, at_least);
    ArenaBlock *block = g_malloc0(sizeof *block + size);
    if (size == LARGEST_BLOCK_SIZE)
        pages_prefault(block, size);
    block->older = arena->blocks;
    block->size = size;
    *arena = (Arena){.blocks = block, .next = block->bytes, .left = size};
}

void *arena_alloc(Arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->left || !arena->blocks)
        add_block(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size)
{
    void *memory = arena_alloc(arena, size);
    return size ? memcpy(memory, bytes, size) : memory;
}

char *arena_string(Arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

void arena_clear(Arena *arena)
{
    while (arena->blocks) {
        ArenaBlock *older = arena->blocks->older;
        g_free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (Arena){0};
}
