/* Whether a cost has changed: the statistics of a comparison, which know nothing of recordings.
 *
 * A cost is a sum of weighted samples that arrive at random, so its sampling variance is the sum of
 * their squares. Repeated runs add what sampling cannot show, and never take anything away. The
 * intervals of all rows hold together, so identical programs get any verdict at all in at most 5%
 * of comparisons. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
} Side;

/* Some samples of one run. */
typedef struct {
    uint64_t samples;
    double weight;
    double squares; /* Of each sample's weight. */
} Weighing;

/* One row in all the runs of a side. A run in which the row has no samples need not be added. */
typedef struct {
    Weighing sum;
    double run_squares; /* Of each run's weight. */
} Series;

typedef struct {
    uint32_t runs; /* At least 1. */
    double grain;  /* What a sample weighs on average; above 0. */
} Trial;

typedef enum {
    VERDICT_CANNOT_TELL,
    VERDICT_SLOWER,
    VERDICT_FASTER,
} Verdict;

typedef struct {
    Series series[SIDE_COUNT];
    /* The rest is set by `contrasts_judge`. */
    double means[SIDE_COUNT]; /* For one run. */
    double low;               /* The interval of new / old. */
    double high;              /* May be infinite. */
    Verdict verdict;
} Contrast;

void weighing_add(Weighing *sum, Weighing part);
void series_add_run(Series *series, Weighing run);

/* `tables` is how many such sets of rows share the 5%. Returns how many rows had enough samples for
 * a verdict, which is what it corrected for. */
uint32_t contrasts_judge(Contrast *const *contrasts, uint32_t count, const Trial trials[SIDE_COUNT],
                         uint32_t tables);

static inline bool trials_have_repeats(const Trial trials[SIDE_COUNT])
{
    return trials[SIDE_OLD].runs > 1 || trials[SIDE_NEW].runs > 1;
}

const char *verdict_name(Verdict verdict);
