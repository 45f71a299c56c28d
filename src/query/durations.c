#include "query/durations.h"

uint64_t duration_step(uint64_t ns)
{
    uint64_t decade = 1;
    while (ns / decade >= 10)
        decade *= 10;
    uint64_t digit = ns / decade;
    return decade * (digit >= 5 ? 5 : MIN(digit, 2));
}

uint64_t duration_next_step(uint64_t step)
{
    return step ? duration_step(step * 2 + step / 2) : 1;
}

static int shortest_first(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void durations_sort(GArray *durations)
{
    g_array_sort(durations, shortest_first);
}

uint64_t durations_percentile(const GArray *sorted, uint32_t percent)
{
    uint64_t rank = ((uint64_t)sorted->len * percent + 99) / 100;
    return g_array_index(sorted, uint64_t, MAX(rank, 1) - 1);
}
