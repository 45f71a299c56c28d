#include "record/prompt.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SHORT_SLICE_NS = 100 * 1000,
};

void prompt_this_thread(void)
{
    struct sched_attr attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) != 0 ||
        attr.sched_policy != SCHED_NORMAL)
        return;
    attr.sched_runtime = SHORT_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}
