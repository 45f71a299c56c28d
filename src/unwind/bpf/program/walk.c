/* The BPF program: one object for every CPU, which its settings describe. */
#include "unwind/bpf/program/rules.h"
#include "unwind/bpf/program/step.h"

/* What a program on an event returns. */
enum {
    DROP_SAMPLE,
    WRITE_SAMPLE,
};

enum {
    FRAMES_A_CALL = 4, /* More would save calls, but the verifier checks each turn of a loop. */
};

/* The kernel lets only programs under a licence that suits it read memory. */
const char licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline void append(Walk *walk, uint64_t word)
{
    uint64_t count = opaque(walk->word_count);
    if (count < CHAIN_ROOM) {
        walk->chain[count] = word;
        walk->word_count = (uint32_t)count + 1;
    }
}

static __always_inline int take_frame(Walk *walk)
{
    if (walk->word_count + 2 > CHAIN_ROOM)
        return UNWIND_END_DEPTH;
    uint64_t address = *register_at(walk, CPU.pc_register);
    if (address != walk->last_address || !walk->is_return || !walk->last_was_return) {
        walk->last_rule = find_rule(walk, address - walk->is_return);
        walk->last_address = address;
        walk->last_was_return = walk->is_return;
    }
    int number = walk->last_rule;
    const KernelRule *held = element(&sonde_rules, (uint32_t)number);
    if (number < RULE_FIRST || !held)
        return TAKE_COPY;
    /* A handler returns to the trampoline's first instruction, which follows no call. */
    if (!walk->is_return || held->rule.is_signal_frame)
        append(walk, (uint64_t)PERF_CONTEXT_USER);
    append(walk, address);
    return step(walk, held);
}

static long take_next_frames(uint32_t index, Walk **context)
{
    Walk *walk = *context;
    int end = GO_ON;
#pragma nounroll
    for (int i = 0; i < FRAMES_A_CALL && end == GO_ON; i++)
        end = take_frame(walk);
    walk->end = (uint32_t)end;
    return end != GO_ON;
}

static __always_inline bool read_saved_frame(Walk *walk, const void *frame)
{
    uint64_t size = opaque(settings.frame.size * WORD);
    return size <= sizeof walk->saved_frame &&
           bpf_probe_read_kernel(walk->saved_frame, (uint32_t)size, frame) == 0;
}

/* The verifier knows the settings, and so that these slots are within bounds. */
static __always_inline uint64_t saved_register(const Walk *walk, unsigned number)
{
    return walk->saved_frame[settings.frame.slots[number]];
}

static __always_inline bool saved_mode_is_users(const Walk *walk, uint16_t mask)
{
    return ((walk->saved_frame[settings.frame.mode_slot] ^ settings.frame.user_mode) & mask) == 0;
}

static __always_inline bool read_user_frame(Walk *walk)
{
    return read_saved_frame(walk, (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

static __always_inline struct upid *number_at(struct pid *pid, uint32_t level)
{
    return (void *)&pid->numbers + (uint64_t)level * bpf_core_type_size(struct upid);
}

/* 0 if the recorder's namespace cannot see it. */
static __always_inline int32_t visible_number(struct pid *pid, const Shared *shared)
{
    struct upid *number = number_at(pid, shared->pid_level);
    bool is_visible = BPF_CORE_READ(pid, level) >= shared->pid_level &&
                      (uint64_t)BPF_CORE_READ(number, ns) == shared->pid_namespace;
    return is_visible ? BPF_CORE_READ(number, nr) : 0;
}

static __always_inline bool name_task(Walked *walked, const Shared *shared)
{
    if (shared->pid_level == 0) {
        uint64_t both = bpf_get_current_pid_tgid();
        walked->pid = (int32_t)(both >> 32);
        walked->tid = (int32_t)both;
    } else {
        struct task_struct *task = (void *)bpf_get_current_task();
        walked->pid = visible_number(BPF_CORE_READ(task, group_leader, thread_pid), shared);
        walked->tid = visible_number(BPF_CORE_READ(task, thread_pid), shared);
    }
    return walked->pid && walked->tid;
}

/* Under cgroup v1 this is not the one that bpf_get_current_cgroup_id gives. */
static __always_inline uint64_t find_cgroup(void)
{
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
        return 0;
    void *states = &bpf_get_current_task_btf()->cgroups->subsys;
    uint64_t index = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
    return ((struct cgroup_subsys_state **)states)[index]->cgroup->kn->id;
}

static __always_inline void start_from_saved_frame(Walk *walk)
{
    for (int number = 0; number < CPU_REGISTER_LIMIT && number < CPU.register_count; number++)
        walk->registers[number] = saved_register(walk, number);
    walk->known = register_bit(CPU.register_count) - 1;
    walk->is_return = false;
    walk->floor = *register_at(walk, CPU.stack_register);
    walk->window_size = 0;
    walk->word_count = walk->walked.kernel_words;
}

static __always_inline bool put_out(Walk *walk)
{
    Walked *walked = &walk->walked;
    walked->cgroup = find_cgroup();
    walked->user_words = (uint16_t)(walk->word_count - walked->kernel_words);
    walked->end = walk->end == GO_ON ? UNWIND_END_DEPTH : (uint8_t)walk->end;
    bool is_filling = bpf_ringbuf_query(&sonde_output, BPF_RB_AVAIL_DATA) >= settings.wake_size;
    uint64_t count = opaque(walk->word_count);
    return count <= CHAIN_ROOM &&
           bpf_ringbuf_output(&sonde_output, walked, sizeof *walked + count * WORD,
                              is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

/* From the user's registers in the saved frame. Returns whether the stack was put out. */
__noinline int walk_user_stack(Walk *walk)
{
    Shared *shared = element(&sonde_shared, 0);
    if (!walk || !shared || !saved_mode_is_users(walk, settings.frame.mode_mask) ||
        !name_task(&walk->walked, shared))
        return false;
    volatile uint32_t *epoch = &shared->epoch;
    walk->epoch = *epoch;
    refresh_regions(walk);
    start_from_saved_frame(walk);
    Walk *context = walk;
    bpf_loop(WALKED_USER_LIMIT / FRAMES_A_CALL, take_next_frames, &context, 0);
    walk->last_top = *register_at(walk, CPU.stack_register);
    return walk->end != TAKE_COPY && walk->epoch == *epoch && put_out(walk);
}

/* NULL if this CPU's walk is in use, by a program that this one has interrupted or preempted. */
static __always_inline Walk *claim_walk(WalkerHook hook)
{
    uint32_t cpu = bpf_get_smp_processor_id();
    Walk *walk = element(&sonde_walks, cpu * settings.hook_count + hook);
    if (!walk || __sync_lock_test_and_set(&walk->is_busy, true))
        return NULL;
    walk->walked = (Walked){.time = bpf_ktime_get_ns(), .cpu = cpu, .hook = (uint8_t)hook};
    return walk;
}

static __always_inline void release_walk(Walk *walk)
{
    __asm__ volatile("" ::: "memory");
    walk->is_busy = false;
}

static __always_inline bool walk_sample(Walk *walk, void *context)
{
    const struct bpf_perf_event_data_kern *sample =
        COPY_OF(struct bpf_perf_event_data_kern, context, &walk->room);
    if (!read_saved_frame(walk, sample->regs))
        return false;
    Walked *walked = &walk->walked;
    struct perf_sample_data *data = sample->data;
    struct perf_event *event = sample->event;
    struct perf_event *parent = BPF_CORE_READ(event, parent);
    event = parent ? parent : event;
    walked->id = BPF_CORE_READ(event, id);
    walked->period = BPF_CORE_READ(data, period);
    walked->ip = saved_register(walk, CPU.pc_register);
    if (!saved_mode_is_users(walk, settings.frame.privilege_mask)) {
        /* Before Linux 6.3, bpf_get_stack would read a chain that was never filled in. */
        if (!bpf_get_current_task_btf()->mm ||
            !(BPF_CORE_READ(data, sample_flags) & PERF_SAMPLE_CALLCHAIN))
            return false;
        long size = bpf_get_stack(context, &walk->chain[1], WALKED_KERNEL_LIMIT * WORD, 0);
        if (size <= 0 || !read_user_frame(walk))
            return false;
        walk->chain[0] = (uint64_t)PERF_CONTEXT_KERNEL;
        walked->kernel_words = (uint16_t)(1 + (uint64_t)size / WORD);
    }
    return walk_user_stack(walk);
}

SEC("perf_event")
int sonde_sample(void *context)
{
    Walk *walk = claim_walk(WALKER_HOOK_SAMPLE);
    if (!walk)
        return WRITE_SAMPLE;
    bool is_walked = walk_sample(walk, context);
    release_walk(walk);
    return is_walked && !settings.both_paths ? DROP_SAMPLE : WRITE_SAMPLE;
}

SEC("kprobe")
int sonde_probe(void *context)
{
    Walk *walk = claim_walk(WALKER_HOOK_PROBE);
    if (!walk)
        return WRITE_SAMPLE;
    if (read_user_frame(walk))
        walk_user_stack(walk);
    release_walk(walk);
    return WRITE_SAMPLE;
}

/* Never attached: the loader runs it on an address of its own. Returns whether that is mapped. */
SEC("raw_tp")
int sonde_identify(const uint64_t *address)
{
    Shared *shared = element(&sonde_shared, 0);
    Region region = {0};
    if (!shared || !find_region(*address, &region, &shared->room))
        return false;
    struct pid *pid = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid);
    shared->pid_level = BPF_CORE_READ(pid, level);
    struct upid *number = number_at(pid, shared->pid_level);
    shared->pid_namespace = (uint64_t)BPF_CORE_READ(number, ns);
    shared->tag = region.tag;
    return true;
}
