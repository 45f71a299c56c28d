#pragma once

extern volatile int sink;

void consume(int value);
void other_file(int rounds);

static inline __attribute__((always_inline)) void shared(int value)
{
    sink = value; /* shared_first */
    if (value > 6)
        consume(value); /* shared_high */
}
