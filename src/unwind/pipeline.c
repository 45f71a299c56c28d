#include "unwind/pipeline.h"

#include "object/unwind_table.h"
#include "unwind/chain.h"
#include "unwind/deferred.h"
#include "unwind/members.h"
#include "unwind/stack_copy.h"

struct Pipeline {
    const Header *header;
    Target *target;
    Sink sink;
    Amender *amender; /* May be NULL. */
    void *amender_data;
    Unwinder *unwinder;
    const Cpu *cpu;          /* NULL until the header names one that can be unwound. */
    const Cpu *code_cpus[2]; /* If it names none: those of 64-bit and of 32-bit code. */
    Deferred *deferred;
    Readings readings;
    Tally tally;
    uint64_t lost_in_rings;
    uint64_t lost_in_totals;
    Stack stack;
};

static RecordHandler expand_sample;

Pipeline *pipeline_new(const Header *header, Target *target)
{
    Pipeline *pipeline = g_new0(Pipeline, 1);
    pipeline->header = header;
    pipeline->target = target;
    pipeline->unwinder = unwinder_new();
    pipeline->deferred = deferred_new(header, expand_sample, pipeline);
    pipeline->tally.events = g_array_new(FALSE, TRUE, sizeof(EventTally));
    return pipeline;
}

void pipeline_free(Pipeline *pipeline)
{
    unwinder_free(pipeline->unwinder);
    deferred_free(pipeline->deferred);
    readings_clear(&pipeline->readings);
    g_array_unref(pipeline->tally.events);
    g_free(pipeline);
}

void pipeline_set_sink(Pipeline *pipeline, const Sink *sink)
{
    pipeline->sink = *sink;
}

void pipeline_set_amender(Pipeline *pipeline, Amender *amender, void *data)
{
    pipeline->amender = amender;
    pipeline->amender_data = data;
}

EventTally tally_event(const Tally *tally, uint32_t index)
{
    return index < tally->events->len ? g_array_index(tally->events, EventTally, index)
                                      : (EventTally){0};
}

uint64_t tally_amount(const Tally *tally, SyntheticKind kind)
{
    uint64_t amount = 0;
    for (UnwindEnd end = 0; end < UNWIND_END_COUNT; end++)
        amount += tally->amounts[kind][end];
    return amount;
}

static EventTally *tally_for(Tally *tally, const Event *event)
{
    if (event->index >= tally->events->len)
        g_array_set_size(tally->events, event->index + 1);
    return &g_array_index(tally->events, EventTally, event->index);
}

void tally_count(Tally *tally, const Record *record, UnwindEnd end)
{
    if (record->event->is_helper)
        return;
    EventTally *event = tally_for(tally, record->event);
    event->samples++;
    if (record->time < FIRST_MADE_UP_TIME) {
        event->first_time = event->last_time ? MIN(event->first_time, record->time) : record->time;
        event->last_time = MAX(event->last_time, record->time);
    }
    event->period += record->sample.period;
    SyntheticKind kind = synthetic_kind(&record->event->attr);
    if (kind)
        tally->amounts[kind][end] += record->sample.period;
    else
        tally->unwind_ends[end]++;
}

/* perf ends a file with totals, without a time, that repeat what its LOST records said. They are
 * dispatched before the last of those, so the greater of the two sums is what counts. */
static void count_loss(Pipeline *pipeline, const Record *record)
{
    if (!record->event || record->event->is_helper)
        return;
    uint64_t before = MAX(pipeline->lost_in_rings, pipeline->lost_in_totals);
    uint64_t lost = 0;
    if (record->type == PERF_RECORD_LOST)
        pipeline->lost_in_rings += record->lost;
    else if (record->time == 0)
        pipeline->lost_in_totals += record->lost;
    else
        lost = record->lost; /* Dropped by the hardware. */
    lost += MAX(pipeline->lost_in_rings, pipeline->lost_in_totals) - before;
    tally_for(&pipeline->tally, record->event)->lost += lost;
    pipeline->tally.lost_samples += lost;
}

static bool has_user_frames(const Stack *stack)
{
    return stack->depth > 0 && stack->frames[stack->depth - 1].kind == FRAME_USER;
}

/* perf names the CPU at the end of its file, so a file that was cut has only its code to tell. */
static const Cpu *cpu_of_copy(Pipeline *pipeline, const Sample *sample, AddressSpace *space)
{
    if (pipeline->header->arch)
        return pipeline->cpu;
    const Cpu **cpu = &pipeline->code_cpus[sample->register_abi == PERF_SAMPLE_REGS_ABI_32];
    const Mapping *mapping = *cpu ? NULL : address_space_find(space, sample->ip);
    UnwindTable *table = mapping && mapping->object ? object_unwind_table(mapping->object) : NULL;
    if (table)
        *cpu = unwind_table_cpu(table);
    return *cpu;
}

static void unwind_copy(Pipeline *pipeline, const Record *record, AddressSpace *space)
{
    const Sample *sample = &record->sample;
    Stack *stack = &pipeline->stack;
    if (sample->register_abi == PERF_SAMPLE_REGS_ABI_NONE) {
        stack->end = UNWIND_END_WHOLE; /* A kernel thread. */
        return;
    }
    const Cpu *cpu = cpu_of_copy(pipeline, sample, space);
    if (!cpu) {
        stack->end = UNWIND_END_NO_RULE;
        return;
    }
    StackCopy copy = {
        .cpu = cpu,
        .is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32,
        .swap = pipeline->header->swap,
        .register_mask = record->event->attr.sample_regs_user,
        .registers = sample->registers.bytes,
        .bytes = sample->stack,
        .size = sample->stack_size,
        .jit = jit_image(target_jit(pipeline->target), record->pid),
        .time = record->time,
    };
    uint32_t kernel_depth = stack->depth;
    unwinder_walk(pipeline->unwinder, &copy, space, stack);

    /* Within exec, the registers still belong to the program that has just been discarded. */
    bool nothing_mapped = stack->depth == kernel_depth || !stack->frames[kernel_depth].object;
    if (kernel_depth > 0 && sample->stack_size == 0 && nothing_mapped) {
        stack->depth = kernel_depth;
        stack->end = UNWIND_END_WHOLE;
    }
}

static void locate_generated_code(Pipeline *pipeline, const Record *record)
{
    JitImage *image = jit_image(target_jit(pipeline->target), record->pid);
    for (uint32_t i = 0; image && i < pipeline->stack.depth; i++) {
        StackFrame *frame = &pipeline->stack.frames[i];
        if (frame->kind != FRAME_USER || !frame->object ||
            object_key(frame->object)->kind != OBJECT_ANONYMOUS)
            continue;
        frame->object = image->object;
        frame->offset = jit_image_locate(image, frame->offset, record->time);
    }
}

/* A counter's interrupt comes late, so an event that counts only in user mode is at times sampled
 * just inside the kernel. It belongs to the code that went there. perf's files read as in perf. */
static void anchor_leaf(Pipeline *pipeline, const Record *record, Spaces spaces)
{
    Stack *stack = &pipeline->stack;
    bool skidded = pipeline->header->run.version && record->event->attr.exclude_kernel &&
                   record_mode(record) == PERF_RECORD_MISC_KERNEL && stack->depth > 0 &&
                   stack->frames[0].kind == FRAME_USER;
    if (!skidded)
        chain_anchor_leaf(record, spaces, stack);
}

static bool dispatch_sample(void *data, const Record *record, GError **error)
{
    Pipeline *pipeline = data;
    if (!pipeline->sink.sample) {
        tally_count(&pipeline->tally, record, record->sample.end);
        return true;
    }
    ThreadView thread = target_thread(pipeline->target, record->pid, record->tid);
    Spaces spaces = {.user = thread.space, .kernel = target_kernel(pipeline->target)};
    if (!pipeline->cpu && pipeline->header->arch)
        pipeline->cpu = cpu_find(pipeline->header->arch);
    Stack *stack = &pipeline->stack;
    Hit hit = {.record = record, .comm = thread.comm, .spaces = spaces, .stack = stack};
    if (record->event->attr.sample_type & PERF_SAMPLE_CGROUP)
        hit.cgroup = target_cgroup(pipeline->target, record->sample.cgroup);

    bool needs_callers = !pipeline->sink.leaves_only && !pipeline->sink.drops_callers;
    chain_resolve(record, spaces, needs_callers, stack);
    if (pipeline->sink.leaves_only) {
        anchor_leaf(pipeline, record, spaces);
        return pipeline->sink.sample(pipeline->sink.data, &hit, error);
    }
    uint64_t needed = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    hit.unwound = (record->event->attr.sample_type & needed) == needed && !has_user_frames(stack);
    if (hit.unwound)
        unwind_copy(pipeline, record, thread.space);
    else if (pipeline->cpu)
        chain_add_link_register(record, pipeline->cpu, spaces, stack);
    if (pipeline->amender)
        pipeline->amender(pipeline->amender_data, &hit, stack);
    anchor_leaf(pipeline, record, spaces);
    /* A limit below the kernel's usual one is the user's own wish, and no truncation. */
    uint32_t wish = record->event->attr.sample_max_stack;
    if (wish && wish < PERF_MAX_STACK_DEPTH && stack->depth >= wish) {
        stack->depth = wish;
        stack->end = UNWIND_END_UNKNOWN;
    }
    locate_generated_code(pipeline, record);

    tally_count(&pipeline->tally, record, stack->end);
    return pipeline->sink.sample(pipeline->sink.data, &hit, error);
}

static bool expand_sample(void *data, const Record *record, GError **error)
{
    Pipeline *pipeline = data;
    if (pipeline->sink.takes_groups_whole)
        return dispatch_sample(pipeline, record, error);
    return members_expand(&pipeline->readings, pipeline->header, record, dispatch_sample, pipeline,
                          error);
}

bool pipeline_dispatch(void *data, const Record *record, GError **error)
{
    Pipeline *pipeline = data;
    if (record_type_name(record->type))
        pipeline->tally.records[record->type]++;
    else
        pipeline->tally.unknown_records++;

    if (record->type == PERF_RECORD_SAMPLE)
        return deferred_add_sample(pipeline->deferred, record, error);
    if (!deferred_add_other(pipeline->deferred, record, error))
        return false;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        count_loss(pipeline, record);
    target_apply(pipeline->target, record);
    return !pipeline->sink.other || pipeline->sink.other(pipeline->sink.data, record, error);
}

bool pipeline_finish(Pipeline *pipeline, GError **error)
{
    return deferred_finish(pipeline->deferred, error);
}

void pipeline_sweep(Pipeline *pipeline)
{
    target_sweep(pipeline->target);
    unwinder_forget(pipeline->unwinder);
    Readings kept = {0};
    TABLE_FOREACH(slot, &pipeline->readings) {
        if (!slot->key.tid || target_knows_thread(pipeline->target, slot->key.tid))
            readings_insert(&kept, slot->key, NULL)->value = slot->value;
    }
    readings_clear(&pipeline->readings);
    pipeline->readings = kept;
}

const Tally *pipeline_tally(const Pipeline *pipeline)
{
    return &pipeline->tally;
}
