/* Walking the thread's own stack, and sending each distinct one once. */
#include "collector/internal.h"
#include "collector/registers.h"
#include "collector/shortcut.h"
#include "collector/timer.h"
#include "core/unwind_step.h"

#include <pthread.h>
#include <sys/auxv.h>

enum {
    RULE_BITS = 12,
    SENT_BITS = 18,
    /* A stack pointer further than this below the known part of the stack is on another. */
    LARGEST_GROWTH = 64 * 1024 * 1024,
};

typedef struct {
    _Alignas(64) uint64_t frame;
    uint32_t epoch;
    UnwindRule rule;
} CachedRule;

struct Walker {
    /* The thread's own stack is known to be readable in [low, top), and ends above `floor`. */
    uintptr_t floor;
    uintptr_t low;
    uintptr_t top;
    UnwindState state;
    UnwindState before_step;
    RuleScratch scratch;
    UnwindRule passing_rule;
    StackMessage message;
    Shortcuts shortcuts;
    CachedRule rules[1 << RULE_BITS];
};

static const Cpu *cpu;
static pthread_t first_thread;
/* It changes whenever an address may have come to mean other code. */
static _Atomic uint32_t code_epoch = 1;
static _Atomic uint32_t unloading;
static THREAD_LOCAL uint32_t unloading_here;
/* Keys that the recorder has. One that is pushed out is merely sent again. */
static _Atomic StackKey sent[1 << SENT_BITS];
static uint64_t forks;

void walker_load(void)
{
    cpu = cpu_find_elf(HOST_MACHINE, sizeof(void *));
    first_thread = pthread_self();
}

bool walker_is_supported(void)
{
    return cpu != NULL;
}

void walker_begin_unloading(void)
{
    unloading_here++;
    unloading++;
}

void walker_end_unloading(void)
{
    code_epoch++;
    unloading--;
    unloading_here--;
}

void walker_after_fork(void)
{
    forks++;
    if (unloading != unloading_here)
        code_epoch++;
    unloading = unloading_here;
}

/* libc puts a thread's descriptor at the top of its stack, and the kernel the program's name. */
bool walker_adopt(Thread *thread)
{
    if (!thread->walker)
        thread->walker = collector_map(sizeof(Walker));
    Walker *walker = thread->walker;
    if (!walker)
        return false;
    pthread_t self = pthread_self();
    walker->low = walker->top = self == first_thread ? getauxval(AT_EXECFN) : (uintptr_t)self;
    walker->floor = 0;
    walker->state.cpu = cpu;
    return true;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)PROBE_SIZE;
}

/* It looks upwards, since a look below the main stack would make that grow. */
static void learn_own_stack(Walker *walker, uintptr_t pointer)
{
    if (pointer <= walker->floor || walker->low - pointer > LARGEST_GROWTH)
        return;
    for (uintptr_t page = page_of(pointer); page < walker->low; page += PROBE_SIZE) {
        if (!memory_is_readable(page)) {
            walker->floor = page;
            return;
        }
    }
    walker->low = page_of(pointer);
}

/* Returns whether it is the thread's own stack. Any other, as of a coroutine or a signal handler,
 * has unknown bounds, and its window starts empty. */
static bool open_window(Walker *walker)
{
    uintptr_t pointer = (uintptr_t)walker->state.registers[cpu->stack_register];
    if (UNLIKELY(pointer - SHORTCUT_SPAN < walker->low))
        learn_own_stack(walker, pointer - SHORTCUT_SPAN);
    bool is_own = pointer >= walker->low && pointer < walker->top;
    uintptr_t start = is_own ? walker->low : page_of(pointer);
    walker->state.window = (StackWindow){
        .bytes = (const uint8_t *)start, .start = start, .size = is_own ? walker->top - start : 0};
    return is_own;
}

static __attribute__((noinline)) bool step_on_other_stack(Walker *walker, const UnwindRule *rule,
                                                          UnwindEnd *end)
{
    UnwindState *state = &walker->state;
    for (;;) {
        walker->before_step = *state;
        if (unwind_step(rule, state, end))
            return true;
        StackWindow window = state->window;
        if (*end != UNWIND_END_STACK_COPY && window.size > 0)
            return false;
        if (window.size >= LARGEST_GROWTH ||
            !memory_is_readable((uintptr_t)(window.start + window.size)))
            return false;
        *state = walker->before_step;
        state->window.size += PROBE_SIZE;
    }
}

static __attribute__((noinline)) const UnwindRule *compile_rule(Walker *walker, CachedRule *cached,
                                                                uint64_t frame, uint32_t epoch)
{
    UnwindRule *rule = &walker->passing_rule;
    bool lasts = rules_find(cpu, (uintptr_t)(frame & ~FRAME_WAS_INTERRUPTED),
                            walker->state.is_return, &walker->scratch, rule);
    if (lasts && rule->kind != UNWIND_RULE_GENERAL)
        *cached = (CachedRule){frame, epoch, *rule};
    return rule;
}

/* Fills in the message, and returns a hash of its frames. */
static __attribute__((noinline)) uint64_t walk(Walker *walker, uint32_t epoch)
{
    UnwindState *state = &walker->state;
    StackMessage *message = &walker->message;
    bool is_own = false;
    uint64_t hash = 0;
    uint32_t depth = 0;
    UnwindEnd end = UNWIND_END_DEPTH;
    for (uint32_t steps = 0; steps < MESSAGE_STACK_DEPTH; steps++) {
        uint64_t frame = state->registers[cpu->pc_register];
        bool is_shown = !collector_owns_code((uintptr_t)frame);
        if (!state->is_return) {
            frame |= FRAME_WAS_INTERRUPTED;
            is_own = open_window(walker);
        }
        if (is_shown) {
            message->frames[depth++] = frame;
            hash = hash_frame(hash, frame);
        }
        CachedRule *cached = &walker->rules[frame * GOLDEN >> (64 - RULE_BITS)];
        const UnwindRule *rule = LIKELY(cached->frame == frame && cached->epoch == epoch)
                                     ? &cached->rule
                                     : compile_rule(walker, cached, frame, epoch);
        UnwindEnd why;
        if (!(LIKELY(is_own) ? unwind_step(rule, state, &why)
                             : step_on_other_stack(walker, rule, &why))) {
            /* There is no copy here that could have been longer. */
            end = why == UNWIND_END_STACK_COPY ? UNWIND_END_BAD_FRAME : why;
            break;
        }
    }
    message->depth = depth;
    message->end = end;
    return hash;
}

/* While a library is going, another may take its place at any moment. */
static uint32_t current_epoch(void)
{
    return UNLIKELY(unloading) ? ++code_epoch : code_epoch;
}

static inline StackKey send_if_new(Thread *thread, uint64_t hash, uint32_t epoch)
{
    StackMessage *message = &thread->walker->message;
    StackKey key = hash_frame(hash, forks << 40 | (uint64_t)epoch << 4 | message->end) | 1;
    _Atomic StackKey *slot = &sent[key >> (64 - SENT_BITS)];
    if (LIKELY(atomic_load_explicit(slot, memory_order_acquire) == key))
        return key;
    if (collector_wants(TOPIC_TIMER) && !timer_send_code(thread, message, forks << 32 | epoch))
        return 0;
    message->key = key;
    if (!collector_send(thread, MESSAGE_STACK, message,
                        offsetof(StackMessage, frames) + message->depth * sizeof(uint64_t)))
        return 0;
    atomic_store_explicit(slot, key, memory_order_release);
    return key;
}

__attribute__((noinline)) StackKey collector_stack(Thread *thread)
{
    if (!cpu)
        return 0;
    Walker *walker = thread->walker;
    UnwindState *state = &walker->state;
    if (sizeof(uintptr_t) < sizeof *state->registers)
        __builtin_memset(state->registers, 0, cpu->register_count * sizeof *state->registers);
    state->known = registers_capture(state->registers);
    state->is_return = false;
    uint32_t epoch = current_epoch();
    uint64_t hash;
    if (!open_window(walker) || !shortcuts_walk(&walker->shortcuts, state, epoch, &walker->scratch,
                                                &walker->message, &hash))
        hash = walk(walker, epoch);
    return send_if_new(thread, hash, epoch);
}

StackKey collector_stack_at(Thread *thread, const ucontext_t *context)
{
    if (!cpu)
        return 0;
    UnwindState *state = &thread->walker->state;
    for (unsigned number = 0; number < cpu->register_count; number++)
        state->registers[number] = CONTEXT_REGISTERS(context)[cpu->context_slots[number]];
    state->known = register_bit(cpu->register_count) - 1;
    state->is_return = false;
    uint32_t epoch = current_epoch();
    return send_if_new(thread, walk(thread->walker, epoch), epoch);
}
