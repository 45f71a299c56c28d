/* Code that optimisers inline, clone, split, scatter and unroll. Each loop has ten rounds. A line
 * that ends in a one-word comment is probed by that word. */

#include "shared.h"

#include <stdlib.h>

#define SEVERAL_STATEMENTS(value)                                                                  \
    do {                                                                                           \
        sink = (value);                                                                            \
        if (sink > 4)                                                                              \
            consume(0);                                                                            \
        sink = 0;                                                                                  \
    } while (0)

static volatile int rounds = 10;

static inline __attribute__((always_inline)) int twice(int value)
{
    sink = value; /* twice_first */
    if (value > 3)
        consume(value); /* twice_high */
    else
        sink = -value; /* twice_low */
    return value * 2;
    /* no_code */
}

static int (*volatile twice_by_pointer)(int) = twice;

static inline __attribute__((always_inline)) void wrapper(int value)
{
    shared(value); /* nested_call */
}

static __attribute__((noinline)) void namesake(void)
{
    sink = 1;
}

static __attribute__((noinline)) void cloned(int value, int scale, int unused)
{
    sink = value * scale;
}

static __attribute__((noinline, cold)) void complain(void)
{
    sink = -1;
}

static __attribute__((noinline)) void with_cold_part(int value)
{
    if (value == 7) {
        complain(); /* cold_line */
        sink = value;
    }
    consume(value);
    sink = 0;
}

static void split(int value)
{
    if (__builtin_expect(value < 8, 1)) /* threaded */
        return;
    for (int i = 0; i < value; i++) {
        consume(i); /* split_loop */
        consume(sink + 1);
        consume(sink + 2);
        consume(sink + 3);
        consume(sink + 4);
        consume(sink + 5);
    }
}

static void (*volatile split_by_pointer)(int) = split;

static __attribute__((noinline)) int statements(int value)
{
    int total = 0;
    for (int i = 0; i < value; i++) /* loop_head */
        total += sink;
    SEVERAL_STATEMENTS(value); /* macro */
    switch (value) {
    case 0:
        consume(total); /* first_case */
        break;
    case 1:
        sink = 11;
        break;
    case 2:
        sink = total;
        break;
    case 3:
    case 4:
        total = rand(); /* joint_case */
        break;
    case 5:
        complain();
        break;
    default:
        break;
    }
    return total + sink; /* last_line */
}

static inline __attribute__((always_inline)) void repeated(int value)
{
    consume(value); /* unrolled */
}

static __attribute__((noinline)) void unroll(void)
{
#pragma GCC unroll 3
    for (int i = 0; i < 3; i++) {
        repeated(i);
        sink = i;
    }
}

int main(void)
{
    for (int i = 0; i < rounds; i++) {
        sink = twice(i); /* inline_call */
        wrapper(i);
        cloned(i, 3, 0);
        with_cold_part(i);
        split(i);
        split_by_pointer(i);
        sink = statements(i);
    }
    sink = twice(1);
    sink = twice_by_pointer(5);
    split(sink);
    unroll();
    namesake();
    other_file(rounds);
    return 0;
}
