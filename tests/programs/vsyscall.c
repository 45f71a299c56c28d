/* usage: vsyscall MILLISECONDS
 * Asks for the time through x86-64's fixed page of old, which the kernel emulates in a fault. */
#include "burn.h"

#include <stdlib.h>

#define VSYSCALL_TIME 0xffffffffff600400

static NOINLINE void ask_the_time(int milliseconds)
{
    time_t (*old_time)(time_t *) = (time_t(*)(time_t *))VSYSCALL_TIME;
    int64_t end = thread_nanoseconds() + (int64_t)milliseconds * 1000000;
    while (thread_nanoseconds() < end) {
        for (int i = 0; i < 100; i++)
            old_time(NULL);
    }
}

int main(int argc, char **argv)
{
    ask_the_time((int)strtol(argv[1], NULL, 10));
    return 0;
}
