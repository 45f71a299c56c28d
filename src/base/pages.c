#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_PREFAULT = 128 * 1024,
};

void pages_prefault(void *memory, size_t size)
{
    if (size < SMALLEST_PREFAULT)
        return;
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    /* Where the kernel refuses, the faults happen after all. */
    madvise((char *)memory - into_page, into_page + size, MADV_POPULATE_WRITE);
}
