/* For `lost`: as the process exits, it says where its pointers start from, and holds still while
 * the recorder follows them. */
#include "collector/heap.h"
#include "collector/wrappers.h"
#include "core/heap_message.h"

#include <link.h>
#include <pthread.h>
#include <sys/single_threaded.h>

enum {
    THREAD_DESCRIPTOR_SIZE = 2304, /* libc's, as far as it holds the values of keys. */
};

/* libc has this in no header. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *in_library);

static pthread_t first_thread;
static bool was_forked;
static _Atomic bool has_been_searched;

static void send_root(Thread *thread, uintptr_t start, size_t size)
{
    BlockMessage message = {start, size};
    collector_send(thread, MESSAGE_ROOT, &message, sizeof message);
}

/* Other threads keep theirs at the top of their stacks. The first one's is as far from its
 * descriptor as any thread's. */
static void send_thread_root(Thread *thread, uintptr_t start, size_t size)
{
    send_root(thread, start, size);
    if (pthread_self() != first_thread)
        send_root(thread, start - pthread_self() + first_thread, size);
}

static int send_library_roots(struct dl_phdr_info *library, size_t size, void *thread)
{
    if (collector_owns_code((uintptr_t)library->dlpi_phdr))
        return 0;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            send_root(thread, library->dlpi_addr + segment->p_vaddr, segment->p_memsz);
        if (segment->p_type == PT_TLS && library->dlpi_tls_data)
            send_thread_root(thread, (uintptr_t)library->dlpi_tls_data, segment->p_memsz);
    }
    return 0;
}

static __attribute__((noinline)) void ask_for_search(Thread *thread)
{
    /* In a forked child, the lock on the list of libraries may be held for ever. */
    if (!was_forked) {
        dl_iterate_phdr(send_library_roots, thread);
        send_thread_root(thread, pthread_self(), THREAD_DESCRIPTOR_SIZE);
    }
    SearchMessage message = {(uintptr_t)__builtin_frame_address(0), sizeof(void *), was_forked};
    collector_send_and_wait(thread, MESSAGE_SEARCH, &message, sizeof message);
}

void heap_end_process(Thread *thread)
{
    /* A child of vfork that calls exit has its parent's state. */
    if (!heap_is_exact || collector.channel->is_stalled || getpid() != collector.process->pid ||
        atomic_exchange(&has_been_searched, true))
        return;
    /* Puts the registers on the stack, where the search will find them. */
    __builtin_unwind_init();
    ask_for_search(thread);
    __asm__ volatile("");
}

/* Other threads must not run on for long after the destructors, so with any the search comes first.
 */
static void begin_exit(void *unused)
{
    Thread *thread = __libc_single_threaded || !heap_is_exact ? NULL : collector_enter(TOPIC_HEAP);
    if (thread) {
        heap_end_process(thread);
        collector_leave(thread);
    }
}

static void wrap_exit(int status)
{
    begin_exit(NULL);
    REAL(exit)(status);
}

WRAPPERS_EXPORT(EXIT_WRAPPERS)

void heap_await_exit(bool by_fork)
{
    was_forked = by_fork;
    has_been_searched = false;
}

/* A return from main passes by the wrapper, and begins with the thread's own destructors. */
__attribute__((constructor)) static void watch_for_exit(void)
{
    first_thread = pthread_self();
    if (!collector_load() || !heap_is_exact)
        return;
    collector_guard = GUARD_UP;
    __cxa_thread_atexit_impl(begin_exit, NULL, &first_thread);
    collector_guard = GUARD_DOWN;
}
