/* Anonymous maps, which count as blocks of the heap. They are few, so all are reported. */
#include "collector/heap.h"
#include "collector/wrappers.h"
#include "core/heap_message.h"

#include <stdarg.h>
#include <sys/mman.h>

static void report(uint16_t kind, const void *start, size_t size)
{
    Thread *thread = collector_enter(TOPIC_HEAP);
    if (!thread)
        return;
    BlockMessage message = {(uintptr_t)start, size};
    bool allocates = kind == MESSAGE_MAP || kind == MESSAGE_REMAP;
    if (!allocates || !collector_is_paused()) {
        message.stack = allocates ? collector_stack(thread) : 0;
        collector_send(thread, kind, &message, sizeof message);
    }
    collector_leave(thread);
}

/* A map without access only reserves addresses. Like a file's, it may come to hold pointers. */
static void *note_map(void *start, size_t size, int protection, int flags, const void *caller)
{
    if (start == MAP_FAILED || !collector_load() || heap_is_allocators_call(caller))
        return start;
    if (flags & MAP_FIXED)
        report(MESSAGE_UNMAP, start, size);
    if ((flags & MAP_ANONYMOUS) && protection != PROT_NONE)
        report(MESSAGE_MAP, start, size);
    else if (heap_is_exact && (protection == PROT_NONE || (protection & PROT_WRITE)))
        report(MESSAGE_ROOT, start, size);
    return start;
}

static void *wrap_mmap(void *hint, size_t size, int protection, int flags, int fd, long offset)
{
    return note_map(REAL(mmap)(hint, size, protection, flags, fd, offset), size, protection, flags,
                    __builtin_return_address(0));
}

static void *wrap_mmap64(void *hint, size_t size, int protection, int flags, int fd, int64_t offset)
{
    return note_map(REAL(mmap64)(hint, size, protection, flags, fd, offset), size, protection,
                    flags, __builtin_return_address(0));
}

static void *wrap_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    report(MESSAGE_UNMAP, old, old_size);
    void *start = REAL(mremap)(old, old_size, size, flags, wanted);
    if (start == MAP_FAILED)
        report(MESSAGE_REMAP, old, old_size);
    else
        report(MESSAGE_REMAP, start, size);
    return start;
}

static int wrap_munmap(void *start, size_t size)
{
    report(MESSAGE_UNMAP, start, size);
    return REAL(munmap)(start, size);
}

WRAPPERS_EXPORT(MAP_WRAPPERS)
