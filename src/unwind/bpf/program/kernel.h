/* The fields of the kernel's structures that the program reads. libbpf finds where they are in the
 * running kernel. A name that ends in ___NAME is another version's form of the same structure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* libbpf's headers use the kernel's names for integers. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef int32_t __s32;
typedef uint64_t __u64;
typedef int64_t __s64;

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* From <linux/bpf.h> and <linux/perf_event.h>, which need the headers of some real CPU. */
enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_ARRAY = 2,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_F_NO_PREALLOC = 1 << 0,
    BPF_F_MMAPABLE = 1 << 10,
    BPF_RB_AVAIL_DATA = 0,
    BPF_RB_NO_WAKEUP = 1 << 0,
    BPF_RB_FORCE_WAKEUP = 1 << 1,
    PERF_SAMPLE_CALLCHAIN = 1 << 5,
    PERF_CONTEXT_KERNEL = -128,
    PERF_CONTEXT_USER = -512,
};

enum {
    VM_EXEC = 1 << 2,
    I_CTIME_QUERIED = 1U << 31, /* Set by stat(2) among the nanoseconds, since Linux 6.13. */
};

enum maple_type {
    maple_leaf_64 = 1,
    maple_range_64,
    maple_arange_64,
};

enum cgroup_subsys_id {
    perf_event_cgrp_id,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct maple_tree {
    void *ma_root;
};

struct maple_range_64 {
    unsigned long pivot[15];
};

struct maple_arange_64 {
    unsigned long pivot[9];
};

typedef struct seqcount {
    unsigned sequence;
} seqcount_t;

struct mm_struct {
    struct maple_tree mm_mt;
    seqcount_t mm_lock_seq; /* In this form since Linux 6.14. It is odd while mappings change. */
    struct {
        void *vdso;
    } context;
};

struct timespec64 {
    int64_t tv_sec;
    long tv_nsec;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
    uint32_t i_generation;
    int64_t i_size;
    int64_t i_ctime_sec;
    uint32_t i_ctime_nsec;
};

struct inode___6_6 {
    struct timespec64 __i_ctime;
};

struct inode___6_1 {
    struct timespec64 i_ctime;
};

struct file {
    struct inode *f_inode;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    struct mm_struct *vm_mm;
    unsigned long vm_flags;
    unsigned long vm_pgoff;
    struct file *vm_file;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct kernfs_node {
    uint64_t id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

struct task_struct {
    struct css_set *cgroups;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    uint64_t start_time;
    uint64_t self_exec_id;
};

struct perf_event {
    struct perf_event *parent;
    uint64_t id;
};

struct perf_sample_data {
    uint64_t sample_flags; /* Which fields have been filled in. */
    uint64_t period;
};

struct bpf_perf_event_data_kern {
    void *regs;
    struct perf_sample_data *data;
    struct perf_event *event;
};

#pragma clang attribute pop
