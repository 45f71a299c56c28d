/* Address ranges that may nest or overlap: all are added, then sorted once, then searched. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t start;
    uint64_t end;
    uint32_t value;
    uint32_t outer; /* Once linked: 1 + the nearest earlier range that ends later, or 0. */
} Range;

/* Zeroed, it is empty. */
typedef struct {
    Range *ranges;
    size_t count;
    size_t capacity;
} RangeIndex;

void range_index_add(RangeIndex *index, uint64_t start, uint64_t end, uint32_t value);
void range_index_clear(RangeIndex *index);

/* Orders by start, then longest first, then by value. */
void range_index_sort(RangeIndex *index);

/* Makes sorted ranges ready to be searched. */
void range_index_link(RangeIndex *index);

/* The innermost range that covers `address`, which is the last in order, or NULL. */
const Range *range_index_find(const RangeIndex *index, uint64_t address);
