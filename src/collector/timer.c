/* A timer on each thread's CPU clock. It fires only at the scheduler's tick, so each sample carries
 * the time that the thread has really used since the one before. */
#include "collector/timer.h"

#include "collector/wrappers.h"
#include "core/nanoseconds.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
    GUARD_SIZE = 64 * 1024,
};

static bool send_time(Thread *thread, uint16_t kind, uint64_t ns, StackKey stack)
{
    TimeMessage message = {ns, stack, collector.channel->is_paused};
    return collector_send(thread, kind, &message, sizeof message);
}

void timer_send_name(Thread *thread)
{
    NameMessage message = {0};
    prctl(PR_GET_NAME, message.name);
    if (memcmp(&message, &thread->timer->name, sizeof message) != 0 &&
        collector_send(thread, MESSAGE_NAME, &message, sizeof message))
        thread->timer->name = message;
}

static void account(Thread *thread)
{
    Timer *timer = thread->timer;
    timer_send_name(thread);
    uint64_t now = collector_read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (send_time(thread, MESSAGE_TIME, now - timer->accounted_ns, timer->last_stack))
        timer->accounted_ns = now;
}

static void stop(Timer *timer)
{
    if (timer->is_running)
        timer_delete(timer->id);
    timer->is_running = false;
}

/* A tick that finds the thread in the collector leaves its time to the next. */
void timer_fire(const ucontext_t *context)
{
    Timer *timer = current_thread ? current_thread->timer : NULL;
    if (!timer || !timer->is_running)
        return;
    Thread *thread = collector_enter(TOPIC_TIMER);
    if (thread) {
        timer->last_stack = collector.channel->is_paused ? 0 : collector_stack_at(thread, context);
        account(thread);
        collector_leave(thread);
    } else if (!collector_wants(TOPIC_TIMER)) {
        stop(timer);
    }
}

static Timer *timer_new(void)
{
    uint8_t *memory = collector_map(GUARD_SIZE + TIMER_STACK_SIZE + sizeof(Timer));
    if (!memory)
        return NULL;
    mprotect(memory, GUARD_SIZE, PROT_NONE);
    Timer *timer = (Timer *)(memory + GUARD_SIZE + TIMER_STACK_SIZE);
    timer->signal_stack = memory + GUARD_SIZE;
    return timer;
}

/* It is due at once, so that a thread of any length has its fair chance of a sample. */
static bool arm(Timer *timer, int32_t tid)
{
    uint64_t period = collector.settings.parameters[TOPIC_TIMER];
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TIMER_SIGNAL};
    event._sigev_un._tid = tid;
    struct itimerspec times = {
        .it_interval = {(time_t)(period / NS_PER_SECOND), (long)(period % NS_PER_SECOND)},
        .it_value.tv_nsec = 10 * 1000,
    };
    timer->is_running = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer->id) == 0;
    return timer->is_running && timer_settime(timer->id, 0, &times, NULL) == 0;
}

static uint16_t load(void)
{
    timer_signal_load();
    return 0;
}

/* What came before an exec is known only from the process's clock. */
static void start_process(Thread *thread, bool by_fork)
{
    send_time(thread, MESSAGE_PROGRAM_BEGIN, collector_read_clock(CLOCK_PROCESS_CPUTIME_ID), 0);
}

static void start_thread(Thread *thread)
{
    if (!thread->timer)
        thread->timer = timer_new();
    Timer *timer = thread->timer;
    if (timer) {
        bool is_first = thread->tid == collector.process->pid;
        timer->accounted_ns = is_first ? collector_read_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
        timer->last_stack = 0;
        memset(&timer->name, UINT8_MAX, sizeof timer->name);
        timer_send_name(thread);
        timer_signal_admit(timer->signal_stack);
    }
    if (!timer || !arm(timer, thread->tid))
        collector_send(thread, MESSAGE_NO_TIMER, NULL, 0);
}

/* Its last part, which no tick has seen, goes to the stack that the last one found. */
static void settle(Thread *thread)
{
    if (!thread->timer)
        return;
    stop(thread->timer);
    account(thread);
}

static void end_thread(Thread *thread)
{
    settle(thread);
    collector_send(thread, MESSAGE_THREAD_END, NULL, 0);
    timer_signal_claim();
}

static void end_process(Thread *thread)
{
    settle(thread);
    send_time(thread, MESSAGE_PROGRAM_END, collector_read_clock(CLOCK_PROCESS_CPUTIME_ID), 0);
}

const TopicHooks timer_hooks = {
    .load = load,
    .start_process = start_process,
    .start_thread = start_thread,
    .end_thread = end_thread,
    .end_process = end_process,
};

__attribute__((constructor)) static void send_words(int count, char **words)
{
    Thread *thread = collector_enter(TOPIC_TIMER);
    if (!thread)
        return;
    if (thread->timer) {
        WordsMessage *message = &thread->timer->scratch.words;
        message->size = message->is_cut = 0;
        for (int i = 0; i < count && words[i] && !message->is_cut; i++) {
            size_t room = LONGEST_WORDS - message->size;
            size_t size = strlen(words[i]) + 1;
            message->is_cut = size > room;
            size = message->is_cut ? room : size;
            memcpy(message->words + message->size, words[i], size);
            message->size += size;
        }
        collector_send(thread, MESSAGE_WORDS, message,
                       offsetof(WordsMessage, words) + message->size);
    }
    collector_leave(thread);
}

/* The child of a vfork has its parent's memory, and must leave that alone. */
static void end_abruptly(void)
{
    bool is_own = collector.process && collector.process->pid == getpid();
    Thread *thread = is_own ? collector_enter(TOPIC_TIMER) : NULL;
    if (thread) {
        end_process(thread);
        collector_leave(thread);
    }
}

static void wrap__exit(int status)
{
    end_abruptly();
    REAL(_exit)(status);
}

static void wrap__Exit(int status)
{
    end_abruptly();
    REAL(_Exit)(status);
}

WRAPPERS_EXPORT(TIMER_WRAPPERS)
