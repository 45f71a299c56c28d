/* usage: deep FRAMES MILLISECONDS
 * Spends that much CPU time under so many frames of 512 bytes. Then it prints the seconds that a
 * fixed slice of its work took: the median of those that began after the first 350 ms. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    FRAME_SIZE = 512,
    WARM_UP_MS = 350,
    SLICE_STEPS = 5 * 1000 * 1000,
    MOST_SLICES = 1 << 16,
};

static double slices[MOST_SLICES];
static size_t slice_count;
static volatile uint64_t result = 1;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Each step waits for the last, so a busy sibling of the core hardly changes its speed. */
static __attribute__((noinline)) void work(double seconds)
{
    for (double used; (used = seconds_on(CLOCK_PROCESS_CPUTIME_ID)) < seconds;) {
        double start = seconds_on(CLOCK_MONOTONIC);
        uint64_t value = result;
        for (int i = 0; i < SLICE_STEPS; i++)
            value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
        result = value;
        if (1000 * used >= WARM_UP_MS && slice_count < MOST_SLICES)
            slices[slice_count++] = seconds_on(CLOCK_MONOTONIC) - start;
    }
}

static __attribute__((noinline)) void descend(long frames, double seconds)
{
    /* With the return address and its padding, this makes the frame. */
    volatile uint8_t locals[FRAME_SIZE - 16];
    locals[0] = 1;
    if (frames > 1)
        descend(frames - 1, seconds);
    else
        work(seconds);
    result += locals[0];
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    descend(strtol(argv[1], NULL, 10), strtod(argv[2], NULL) / 1000);
    qsort(slices, slice_count, sizeof *slices, compare);
    printf("%.9f\n", slices[slice_count / 2]);
    return 0;
}
