/* A library that puts every clock a day ahead, as faketime does. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    tp->tv_sec += 24 * 60 * 60;
    return result;
}
