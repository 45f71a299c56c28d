/* The unit of every time and duration. */
#pragma once

#include <stdint.h>
#include <time.h>

enum {
    NS_PER_SECOND = 1000 * 1000 * 1000,
};

static inline uint64_t nanoseconds_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}
