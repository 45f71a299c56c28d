#include "shared.h"

volatile int sink;

__attribute__((noinline)) void consume(int value)
{
    sink = value;
}

static __attribute__((noinline)) void namesake(void)
{
    sink = 2;
}

void other_file(int rounds)
{
    for (int i = 0; i < rounds; i++)
        shared(i);
    namesake();
}

#define TEN(x) x x x x x x x x x x

/* Nothing calls this. Where the linker discards it, its lines start at 0 and overlap real code. */
void discarded(void);
void discarded(void) // NOLINT(readability-function-size): it must span pages.
{
    TEN(TEN(TEN(sink = 1;)))
    TEN(TEN(sink = 2;)) /* discarded_line */
    TEN(TEN(sink = 3;))
}
