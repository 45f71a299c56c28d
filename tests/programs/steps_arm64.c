/* usage: steps_arm64 MILLIONS
 * Runs that many million instructions: three quarters in one function, and a quarter in another. */
#include "burn.h"

#include <stdlib.h>

static inline __attribute__((always_inline)) void run_instructions(uint64_t count)
{
    __asm__ volatile("0: subs %0, %0, #4\n nop\n nop\n b.hi 0b" : "+r"(count) : : "cc");
}

static NOINLINE void three_quarters(uint64_t total)
{
    run_instructions(total / 4 * 3);
}

static NOINLINE void one_quarter(uint64_t total)
{
    run_instructions(total / 4);
}

int main(int argc, char **argv)
{
    uint64_t total = argc > 1 ? strtoull(argv[1], NULL, 10) * 1000000 : 0;
    three_quarters(total);
    one_quarter(total);
    return 0;
}
