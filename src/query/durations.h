/* Lengths of time, in ns: their steps and their percentiles. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Durations are grouped in steps of 1, 2, 5, 10 and so on. This is the step's lower end. */
uint64_t duration_step(uint64_t ns);
uint64_t duration_next_step(uint64_t step);

/* The array is of uint64_t. */
void durations_sort(GArray *durations);

/* By the nearest rank, so it is one of them. There must be at least one. */
uint64_t durations_percentile(const GArray *sorted, uint32_t percent);
