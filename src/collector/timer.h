/* What the files that stand in for perf events share. */
#pragma once

#include "collector/collector.h"
#include "core/timer_message.h"

#pragma GCC visibility push(hidden)

enum {
    /* libc keeps this one for pthread_cancel, and lets no program catch, block or wait for it. */
    TIMER_SIGNAL = 32,
    TIMER_STACK_SIZE = 256 * 1024,
};

/* It passes to a new thread along with its Thread. */
struct Timer {
    timer_t id;
    bool is_running;
    uint64_t accounted_ns; /* The thread's clock has been reported up to here. */
    StackKey last_stack;
    NameMessage name;
    void *signal_stack; /* Of TIMER_STACK_SIZE. */
    union {
        CodeMessage code;
        WordsMessage words;
    } scratch;
};

/* Called in the signal's handler. */
void timer_fire(const ucontext_t *context);

/* Tells the recorder the thread's name, if it has changed. */
void timer_send_name(Thread *thread);

/* Once in each program. */
void timer_signal_load(void);
/* Lets the calling thread take the signal, on this stack unless it has one of its own. */
void timer_signal_admit(void *stack);
/* Takes the signal back, if libc has installed its own handler. */
void timer_signal_claim(void);

/* Tells the recorder what code the frames lie in, unless it knows. `era` changes whenever it may
 * have come to know wrongly. False if a message was dropped. */
bool timer_send_code(Thread *thread, const StackMessage *stack, uint64_t era);

#pragma GCC visibility pop
