/* Memory for many small things that die together. A zeroed Arena is empty; one thread uses it. */
#pragma once

#include <glib.h>
#include <stddef.h>

typedef struct {
    struct ArenaBlock *blocks;
    char *next;
    size_t left;
} Arena;

/* Zeroed, aligned to 8 bytes, and in place until the arena is cleared. */
void *arena_alloc(Arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *bytes, size_t size) __attribute__((returns_nonnull));
char *arena_string(Arena *arena, const char *text) __attribute__((returns_nonnull));
void arena_clear(Arena *arena);

#define arena_new(arena, Type, count) ((Type *)arena_alloc((arena), sizeof(Type) * (count)))

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)
