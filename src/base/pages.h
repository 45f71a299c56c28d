#pragma once

#include <stddef.h>

/* Says that all of some fresh memory is about to be written. If it is large, its pages are then got
 * in one call, at half the cost of a fault for each. */
void pages_prefault(void *memory, size_t size);

enum {
    HUGE_PAGE_SIZE = 2 << 20,
};

/* HUGE_PAGE_SIZE bytes, which the kernel gives in one fault if it can. Free with g_aligned_free. */
void *pages_new_huge(void);
