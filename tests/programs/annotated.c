/* Functions for listings. Tests find the lines that matter by the comments at their ends. */
#include <stdio.h>
#include <stdlib.h>

volatile int sink;

static inline __attribute__((always_inline)) void mix(int value)
{
    sink ^= value; /* mixes */
}

__attribute__((noinline, cold)) static void complain(int value)
{
    fprintf(stderr, "%d\n", value); /* prints */
    sink = 0;
}

__attribute__((noinline)) void descend(int depth)
{
    /* has no code */
    if (depth > 0)
        descend(depth - 1); /* recurses */
    for (int i = 0; i < sink; i++)
        mix(i); /* inlines */
}

__attribute__((noinline)) static void guarded(int value)
{
    if (value == 99) {
        complain(value); /* is cold */
        abort();
    }
    sink = value;
}

int main(int argc, char **argv)
{
    descend(argc);
    guarded(argc);
    return 0;
}
