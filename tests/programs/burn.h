/* Spends a known amount of the calling thread's CPU time, so that a program's true profile is the
 * same on a busy machine as on an idle one. */
#pragma once

#include <stdint.h>
#include <time.h>

/* A function that keeps its name and its frame. It must also not end in a call: see KEEP_FRAME. */
#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif

/* Put after a function's last call, stops the compiler from turning that call into a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline __attribute__((always_inline)) int64_t thread_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Always inlined, so the time is the caller's own, but for under 1% spent in reading the clock.
 * Rounds vary in length, so that they cannot fall in step with the sampling timer. */
static inline __attribute__((always_inline)) void burn(int milliseconds)
{
    int64_t end = thread_nanoseconds() + (int64_t)milliseconds * 1000000;
    uint64_t state = (uint64_t)end;
    do {
        for (uint64_t steps = 100000 + (state >> 47); steps > 0; steps--) {
            state = state * 6364136223846793005U + 1;
            __asm__ volatile("" : "+r"(state));
        }
    } while (thread_nanoseconds() < end);
}
