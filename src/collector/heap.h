/* Counting blocks, for the wrappers of each family of allocators.
 *
 * When sampling, every byte has the same small chance of being picked, and a block is reported if
 * any of its bytes is. The usual call then costs a subtraction, and the usual free one look-up. */
#pragma once

#include "collector/collector.h"

enum {
    HEAP_BUCKET_BITS = 16,
};

typedef struct {
    size_t bytes_to_sample;
    /* The allocator's calls to itself and to mmap are not the program's. */
    volatile bool is_in_allocator;
    bool has_drawn;
    uint64_t random;
} HeapThread;

#pragma GCC visibility push(hidden)

extern THREAD_LOCAL HeapThread heap_thread;
/* Not 0 if a block that was reported may lie in this bucket. */
extern _Atomic uint8_t heap_bucket_counts[1 << HEAP_BUCKET_BITS];
extern bool heap_is_exact;

void heap_report_block(void *block, size_t size);
/* Returns whether the recorder was told. */
bool heap_report_free(void *block);

void heap_await_exit(bool by_fork);
void heap_end_process(Thread *thread);

#pragma GCC visibility pop

static inline uint32_t heap_bucket(const void *block)
{
    return (uint32_t)((uintptr_t)block >> 4) * 0x9e3779b1U >> (32 - HEAP_BUCKET_BITS);
}

/* After the real call. An empty block counts as a byte, so that it too can be picked. */
static inline void heap_note_block(void *block, size_t size)
{
    size_t chances = size + !size;
    if (UNLIKELY(!block))
        return;
    if (LIKELY(chances < heap_thread.bytes_to_sample))
        heap_thread.bytes_to_sample -= chances;
    else
        heap_report_block(block, size);
}

static inline bool heap_may_know(const void *block)
{
    return atomic_load_explicit(&heap_bucket_counts[heap_bucket(block)], memory_order_relaxed);
}

/* Before the real call. */
static inline bool heap_note_free(void *block)
{
    return UNLIKELY(heap_may_know(block)) && heap_report_free(block);
}

/* Gives the block that `call` returns, and counts it unless the allocator itself is the caller. */
#define HEAP_ALLOCATE(size, call)                                                                  \
    ({                                                                                             \
        bool is_nested = heap_thread.is_in_allocator;                                              \
        heap_thread.is_in_allocator = true;                                                        \
        void *allocated = (call);                                                                  \
        heap_thread.is_in_allocator = is_nested;                                                   \
        if (LIKELY(!is_nested))                                                                    \
            heap_note_block(allocated, size);                                                      \
        allocated;                                                                                 \
    })
