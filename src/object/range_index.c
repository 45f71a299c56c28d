#include "object/range_index.h"

#include <glib.h>
#include <stdlib.h>

enum {
    DIGIT_BITS = 11,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    FEWEST_FOR_RADIX_SORT = 256,
};

void range_index_add(RangeIndex *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (index->count == index->capacity) {
        index->capacity = MAX(index->capacity * 2, 4);
        index->ranges = g_renew(Range, index->ranges, index->capacity);
    }
    index->ranges[index->count++] = (Range){.start = start, .end = end, .value = value};
}

void range_index_clear(RangeIndex *index)
{
    g_free(index->ranges);
    *index = (RangeIndex){0};
}

static int compare_ranges(const void *first, const void *second)
{
    const Range *a = first;
    const Range *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

/* The recorder sorts whole symbol tables while its rings fill, and qsort is much slower. */
static void radix_sort_by_start(RangeIndex *index)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < index->count; i++)
        varying |= index->ranges[i].start ^ index->ranges[0].start;

    Range *from = index->ranges;
    Range *to = g_new(Range, index->capacity);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        uint32_t places[DIGIT_VALUES + 1] = {0};
        for (size_t i = 0; i < index->count; i++)
            places[(from[i].start >> shift) % DIGIT_VALUES + 1]++;
        for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < index->count; i++)
            to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
        index->ranges = to;
        to = from;
        from = index->ranges;
    }
    g_free(to);
}

void range_index_sort(RangeIndex *index)
{
    if (index->count < FEWEST_FOR_RADIX_SORT) {
        if (index->count)
            qsort(index->ranges, index->count, sizeof(Range), compare_ranges);
        return;
    }
    radix_sort_by_start(index);
    for (size_t first = 0, next = 0; first < index->count; first = next) {
        while (next < index->count && index->ranges[next].start == index->ranges[first].start)
            next++;
        if (next - first > 1)
            qsort(index->ranges + first, next - first, sizeof(Range), compare_ranges);
    }
}

/* Of the first `count` ranges, 1 + the last that ends after `address`, or 0. */
static uint32_t last_ending_after(const RangeIndex *index, uint32_t count, uint64_t address)
{
    while (count && index->ranges[count - 1].end <= address)
        count = index->ranges[count - 1].outer;
    return count;
}

void range_index_link(RangeIndex *index)
{
    for (uint32_t i = 0; i < index->count; i++)
        index->ranges[i].outer = last_ending_after(index, i, index->ranges[i].end);
}

const Range *range_index_find(const RangeIndex *index, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = (uint32_t)index->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (index->ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t found = last_ending_after(index, low, address);
    return found ? &index->ranges[found - 1] : NULL;
}
