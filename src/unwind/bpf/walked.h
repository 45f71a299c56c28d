/* What the in-kernel unwinder puts out for one sample. The BPF program includes this too. */
#pragma once

#include <stdint.h>

enum {
    /* No stack copy holds more user frames than this, so the kernel never does worse. */
    WALKED_USER_LIMIT = 4096,
    WALKED_KERNEL_LIMIT = 127,
};

typedef enum {
    /* An event that samples: a clock, a counter, context switches. The kernel writes no sample of
     * its own for one that was walked. */
    WALKER_HOOK_SAMPLE,
    /* A uprobe or kprobe. Its own sample follows, if any event wants it, with a later time. */
    WALKER_HOOK_PROBE,
    WALKER_HOOK_COUNT,
} WalkerHook;

/* The words of a call chain follow it, as unwind/chain.h describes them: the kernel's part, if the
 * thread was there and this is no probe, then the user's. Each starts with its marker. */
typedef struct {
    uint64_t time; /* On CLOCK_MONOTONIC. */
    uint64_t id;   /* As PERF_SAMPLE_ID would give it. This and the next two are 0 for a probe. */
    uint64_t period;
    uint64_t ip;
    uint64_t cgroup; /* As PERF_SAMPLE_CGROUP would give it. */
    int32_t pid;     /* In the recorder's pid namespace. */
    int32_t tid;
    uint32_t cpu;
    uint16_t kernel_words; /* Not 0 if, and only if, the sample was taken in the kernel. */
    uint16_t user_words;
    uint8_t end;  /* An UnwindEnd. */
    uint8_t hook; /* A WalkerHook. */
    uint8_t padding[6];
} Walked;

static inline const uint64_t *walked_chain(const Walked *walked)
{
    return (const uint64_t *)(walked + 1);
}
