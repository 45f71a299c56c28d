/* usage: allocations PAIRS. Allocates and frees that many small blocks, 20 frames below main. */
#include <stdlib.h>

static __attribute__((noinline)) void churn(long pairs)
{
    for (long i = 0; i < pairs; i++) {
        void *block = malloc(16 + (size_t)(i & 127));
        __asm__ volatile("" : : "r"(block) : "memory");
        free(block);
    }
}

static __attribute__((noinline)) void descend(int depth, long pairs)
{
    if (depth > 1)
        descend(depth - 1, pairs);
    else
        churn(pairs);
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    descend(19, argc > 1 ? atol(argv[1]) : 0);
    return 0;
}
