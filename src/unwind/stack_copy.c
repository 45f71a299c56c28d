#include "unwind/stack_copy.h"

#include "core/unwind_step.h"
#include "object/unwind_table.h"
#include "target/vsyscall.h"

enum {
    CACHE_BITS = 14,
    CACHE_LINE = 64,
    SPARE_BYTES_FETCHED = 256,
};

typedef struct {
    const Object *object;
    uint64_t place; /* The offset, then a bit each for the word size and `is_return`. */
    const UnwindRule *rule;
} CachedRule;

struct Unwinder {
    CachedRule cache[1 << CACHE_BITS]; /* Direct-mapped. */
    uint64_t last_reach;               /* How far up its copy the last walk went. */
};

static const UnwindRule frame_pointer_rule = {.kind = UNWIND_RULE_FRAME_POINTER};

Unwinder *unwinder_new(void)
{
    return g_new0(Unwinder, 1);
}

void unwinder_free(Unwinder *unwinder)
{
    g_free(unwinder);
}

void unwinder_forget(Unwinder *unwinder)
{
    memset(unwinder->cache, 0, sizeof unwinder->cache);
}

/* Code from a file that cannot be read most likely keeps no frame pointer, and following one that
 * an outer function left would drop the frames between. The 32-bit vDSO's system call uses the
 * register for something else. */
static bool keeps_frame_pointers(const Cpu *cpu, const Object *object)
{
    ObjectKind kind = object_key(object)->kind;
    return kind == OBJECT_ANONYMOUS || (kind == OBJECT_VDSO && cpu->word_size == 8);
}

static const UnwindRule *look_up_rule(const Cpu *cpu, const StackFrame *frame)
{
    UnwindTable *table = object_unwind_table(frame->object);
    if (!table || unwind_table_cpu(table) != cpu)
        return keeps_frame_pointers(cpu, frame->object) ? &frame_pointer_rule : NULL;
    const UnwindRule *rule = unwind_table_find_rule(table, frame->offset, frame->is_return);
    return rule ? rule : &frame_pointer_rule;
}

static inline const UnwindRule *find_rule(Unwinder *unwinder, const Cpu *cpu,
                                          const StackFrame *frame)
{
    uint64_t place = frame->offset * 4 + (cpu->word_size == 4 ? 2 : 0) + frame->is_return;
    uint64_t hash = (place + (uintptr_t)frame->object) * 0x9e3779b97f4a7c15;
    CachedRule *cached = &unwinder->cache[hash >> (64 - CACHE_BITS)];
    /* A file that was out of reach may be found later, through another process. */
    if (G_UNLIKELY(cached->object != frame->object || cached->place != place || !cached->rule))
        *cached = (CachedRule){frame->object, place, look_up_rule(cpu, frame)};
    return cached->rule;
}

/* It is never cached by place, since other code may come to lie there. */
static const UnwindRule *find_generated_rule(const StackCopy *copy, const Cpu *cpu,
                                             const StackFrame *frame)
{
    const UnwindRule *rule = object_key(frame->object)->kind == OBJECT_ANONYMOUS
                                 ? jit_image_rule(copy->jit, cpu, frame->offset, copy->time)
                                 : NULL;
    return rule ? rule : &frame_pointer_rule;
}

static void load_registers(const StackCopy *copy, const Cpu *cpu, UnwindState *state)
{
    /* The kernel packs the registers that were asked for. */
    uint8_t positions[64];
    uint8_t count = 0;
    for (uint64_t mask = copy->register_mask; mask; mask &= mask - 1)
        positions[__builtin_ctzll(mask)] = count++;

    *state = (UnwindState){.cpu = cpu};
    for (unsigned number = 0; number < cpu->register_count; number++) {
        unsigned bit = cpu->sample_bits[number];
        if (!(copy->register_mask >> bit & 1))
            continue;
        const uint8_t *word = copy->registers + positions[bit] * sizeof(uint64_t);
        state->registers[number] = cpu_word(cpu, load_u64(word, copy->swap));
        state->known |= register_bit(number);
    }
    uint64_t start = state->registers[cpu->stack_register];
    state->window = (StackWindow){copy->bytes, start, copy->size, copy->swap};
}

/* `mapping` is the last frame's, which is usually this one's too. */
static inline StackFrame locate_frame(const UnwindState *state, AddressSpace *space,
                                      const Mapping **mapping)
{
    uint64_t address = state->registers[state->cpu->pc_register];
    uint64_t place = address - state->is_return;
    if (!*mapping || place < (*mapping)->start || place >= (*mapping)->end)
        *mapping = address_space_find(space, place);
    return (StackFrame){
        .address = address,
        .object = *mapping ? (*mapping)->object : NULL,
        .offset = *mapping ? mapping_offset(*mapping, place) : place,
        .kind = FRAME_USER,
        .is_return = state->is_return,
    };
}

static UnwindEnd walk(Unwinder *unwinder, const StackCopy *copy, UnwindState *state,
                      AddressSpace *space, Stack *stack)
{
    const Mapping *mapping = NULL;
    const UnwindRule *rule = NULL;
    UnwindEnd end;
    do {
        /* One place is left for the frame that says so. */
        if (stack->depth >= STACK_MAX_DEPTH - 1)
            return UNWIND_END_DEPTH;
        StackFrame *frame = &stack->frames[stack->depth];
        *frame = locate_frame(state, space, &mapping);
        /* A caller outside all code is some other word of the stack, and must not be shown. */
        if (!frame->object && rule)
            return rule == &frame_pointer_rule ? UNWIND_END_NO_RULE : UNWIND_END_NO_OBJECT;
        stack->depth++;
        rule =
            frame->object ? find_rule(unwinder, state->cpu, frame) : vsyscall_rule(frame->address);
        if (!rule)
            return UNWIND_END_NO_OBJECT;
        if (G_UNLIKELY(copy->jit && rule == &frame_pointer_rule))
            rule = find_generated_rule(copy, state->cpu, frame);
        /* A handler returns to the trampoline's first instruction, which follows no call. */
        if (G_UNLIKELY(rule->is_signal_frame && frame->is_return)) {
            frame->is_return = false;
            frame->offset++;
        }
    } while (unwind_step(rule, state, &end));
    return end;
}

/* Each frame says where the next is, so the walk would wait for one line of the copy after another.
 * Stacks in a row tend to be about as deep. */
static inline void fetch_ahead(const Unwinder *unwinder, const StackCopy *copy)
{
    size_t size = MIN(copy->size, unwinder->last_reach + SPARE_BYTES_FETCHED);
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(copy->bytes + at);
}

void unwinder_walk(Unwinder *unwinder, const StackCopy *copy, AddressSpace *space, Stack *stack)
{
    const Cpu *cpu = copy->cpu && copy->is_32_bit ? copy->cpu->narrow : copy->cpu;
    stack->end = UNWIND_END_NO_RULE;
    if (!cpu)
        return;
    fetch_ahead(unwinder, copy);
    UnwindState state;
    load_registers(copy, cpu, &state);
    if (!unwind_state_knows(&state, cpu->pc_register))
        return;
    if (!unwind_state_knows(&state, cpu->stack_register))
        state.window.size = 0;
    stack->end = walk(unwinder, copy, &state, space, stack);
    unwinder->last_reach = state.registers[cpu->stack_register] - state.window.start;
}
