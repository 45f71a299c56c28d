/* The BPF program, loaded into the kernel with its maps. */
#pragma once

#include "base/library.h"
#include "unwind/bpf/layout.h"

#include <bpf/libbpf.h>

#define PROGRAM_FUNCTIONS(X)                                                                       \
    X(bpf_map__fd)                                                                                 \
    X(bpf_map__set_initial_value)                                                                  \
    X(bpf_map__set_max_entries)                                                                    \
    X(bpf_object__close)                                                                           \
    X(bpf_object__find_map_by_name)                                                                \
    X(bpf_object__find_program_by_name)                                                            \
    X(bpf_object__load)                                                                            \
    X(bpf_object__open_mem)                                                                        \
    X(bpf_program__fd)                                                                             \
    X(bpf_program__set_autoload)                                                                   \
    X(libbpf_num_possible_cpus)                                                                    \
    X(libbpf_set_print)                                                                            \
    X(ring_buffer__consume)                                                                        \
    X(ring_buffer__free)                                                                           \
    X(ring_buffer__new)

typedef struct {
    bool probes;
    bool both_paths;
    uint32_t row_limit;
} ProgramOptions;

typedef struct {
    struct {
        PROGRAM_FUNCTIONS(LIBRARY_MEMBER)
    } libbpf;
    struct bpf_object *object;
    const Cpu *cpu;
    /* The object owns these descriptors. */
    int hooks[WALKER_HOOK_COUNT];
    int identify;
    int output;
    int misses;
    /* These are the maps' own memory. */
    Shared *shared;
    Slot *slots;
    KernelRule *rules;
    KernelRow *rows;
    uint32_t row_limit;
} Program;

/* Whether this CPU and kernel might run it. It is quick, and needs no privilege. */
bool program_is_possible(GError **error);

/* It takes tens of milliseconds. */
Program *program_load(const ProgramOptions *options, GError **error);
void program_free(Program *program);

/* The tag that the program gives to mappings of an open file, or TAG_NONE. stat(2) cannot say: on
 * overlayfs and btrfs its numbers are not those of the inode that is mapped. */
uint64_t program_tag_file(const Program *program, int descriptor);

/* bpf(2), which the stubs need before libbpf is loaded. */
int program_call(enum bpf_cmd command, union bpf_attr *attr);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)
