/* usage: orders COUNT
 * Takes that many orders, numbered from 1, and weighs each of them twice. */
#include "burn.h"

#include <stdlib.h>

volatile int total;

static inline __attribute__((always_inline)) void weigh(int grams)
{
    total += grams;
}

NOINLINE int take_order(int number, const char *item)
{
    weigh(number);
    total += item[0];
    weigh(2 * number);
    return number * 10;
}

int place_order(int number, const char *item) __attribute__((alias("take_order")));

NOINLINE void take_stock(void)
{
    total = 0;
}

NOINLINE void _take_nothing(void) // NOLINT(bugprone-reserved-identifier,cert-dcl*)
{
    total = 1;
}

int main(int argc, char **argv)
{
    for (int number = 1; number <= strtol(argv[1], NULL, 10); number++)
        take_order(number, "tea");
    return 0;
}
