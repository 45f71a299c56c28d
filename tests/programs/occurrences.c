/* Does things a known number of times, for tracepoints and breakpoints to count. Without
 * arguments, it prints the addresses of `watched` and `visit`, so build it with -no-pie. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile long watched;

__attribute__((noipa)) static void store(long value)
{
    watched = value;
}

__attribute__((noipa)) static long load(void)
{
    return watched;
}

__attribute__((noipa)) static void visit(int descriptor)
{
    syscall(SYS_fsync, descriptor);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return printf("%p %p\n", (void *)&watched, (void *)visit) < 0;
    for (int i = 0; i < 30; i++)
        store(i);
    for (int i = 0; i < 20; i++)
        load();
    /* Descriptors that are not open: 1000 ten times, and 1001 five times. */
    for (int i = 0; i < 15; i++)
        visit(i < 10 ? 1000 : 1001);
    for (int i = 0; i < 3; i++)
        syscall(SYS_fdatasync, 1002);
    return 0;
}
