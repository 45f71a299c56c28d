/* usage: open_event [kernel|cycles]
 * Succeeds if this user may sample their own program: by the clock, by the clock and in the kernel
 * as well, or by the CPU's cycle counter. */
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *wanted = argc > 1 ? argv[1] : "";
    bool cycles = strcmp(wanted, "cycles") == 0;
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = cycles ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE,
        .config = cycles ? PERF_COUNT_HW_CPU_CYCLES : PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000,
        .disabled = 1,
        .exclude_kernel = strcmp(wanted, "kernel") != 0,
    };
    if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0) {
        perror("perf_event_open");
        return 1;
    }
    return 0;
}
