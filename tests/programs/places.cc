/* Prints the run-time address of work::spin, then spends its time in a function inlined there. */
#include "burn.h"

#include <cstdio>

namespace work
{

static inline __attribute__((always_inline)) void inlined_step(int milliseconds)
{
    burn(milliseconds);
}

NOINLINE void spin(int milliseconds)
{
    inlined_step(milliseconds);
}

} // namespace work

int main()
{
    std::printf("%p\n", reinterpret_cast<void *>(work::spin));
    work::spin(200);
    return 0;
}
