/* usage: deep FRAMES MILLISECONDS
 * Spends that much CPU time under so many frames of 512 bytes. Then it prints how many times longer
 * its work took, after the first 350 ms, than if nothing had interrupted it.
 *
 * The work comes in equal steps, so short that most are not interrupted. A slice of them is set
 * against its own median step, so the machine may change its speed from one slice to the next. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

enum {
    FRAME_SIZE = 512,
    WARM_UP_MS = 350,
    STEP_LENGTH = 5000,
    SLICE_STEPS = 256,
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

static long preemptions(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nivcsw;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double run_slice(void)
{
    double steps[SLICE_STEPS];
    double start = seconds_on(CLOCK_MONOTONIC);
    double last = start;
    for (int step = 0; step < SLICE_STEPS; step++) {
        uint64_t value = result;
        for (int i = 0; i < STEP_LENGTH; i++)
            value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
        result = value;
        double now = seconds_on(CLOCK_MONOTONIC);
        steps[step] = now - last;
        last = now;
    }
    qsort(steps, SLICE_STEPS, sizeof *steps, compare);
    return (last - start) / (SLICE_STEPS * steps[SLICE_STEPS / 2]);
}

static __attribute__((noinline)) void work(double seconds)
{
    for (double used; (used = seconds_on(CLOCK_PROCESS_CPUTIME_ID)) < seconds;) {
        long before = preemptions();
        double slice = run_slice();
        if (preemptions() == before && 1000 * used >= WARM_UP_MS && slice_count < MOST_SLICES)
            slices[slice_count++] = slice;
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

/* In the slowest slices, a virtual machine's host has taken the CPU away. */
static double trimmed_mean(void)
{
    qsort(slices, slice_count, sizeof *slices, compare);
    size_t trimmed = slice_count / 10;
    double sum = 0;
    for (size_t i = trimmed; i < slice_count - trimmed; i++)
        sum += slices[i];
    return sum / (double)(slice_count - 2 * trimmed);
}

int main(int argc, char **argv)
{
    descend(strtol(argv[1], NULL, 10), strtod(argv[2], NULL) / 1000);
    printf("%.5f\n", trimmed_mean());
    return 0;
}
