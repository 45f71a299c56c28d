/* What a process and the machine have used so far, as the kernel counts it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bytes that went through calls such as read and write, whatever the kind of file. */
typedef struct {
    uint64_t read;
    uint64_t written;
} Transfers;

typedef struct {
    uint64_t threads;
    uint64_t resident;
    uint64_t faults; /* Major ones included. */
    uint64_t major_faults;
    uint64_t child_faults; /* It grows whenever the process has waited for a child. */
    bool has_transfers;    /* Only its own user may see them. */
    Transfers transfers;   /* With those of the children that it has waited for. */
    Transfers main_thread_transfers;
} ProcessUsage;

typedef struct {
    uint64_t busy_ticks;
    uint64_t all_ticks;
    uint64_t memory_in_use; /* What is not available to a new program. */
    Transfers disk;
    Transfers network; /* On all interfaces but the loopback. */
} MachineUsage;

/* A process's files in procfs. Opening them costs more than reading them. */
typedef struct UsageFiles UsageFiles;

UsageFiles *usage_files_open(int32_t pid);
void usage_files_close(UsageFiles *files);

/* In ns, and far cheaper than the rest. Both are false if the process has gone. */
bool usage_cpu_time(int32_t pid, uint64_t *ns);
/* `usage` holds the last reading, or zeros. */
bool usage_of_process(const UsageFiles *files, ProcessUsage *usage);

/* What cannot be read is 0. */
MachineUsage usage_of_machine(void);
