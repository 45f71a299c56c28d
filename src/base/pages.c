#include "base/pages.h"

#include <glib.h>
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

void *pages_new_huge(void)
{
    void *page = g_aligned_alloc(1, HUGE_PAGE_SIZE, HUGE_PAGE_SIZE);
    madvise(page, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    pages_prefault(page, HUGE_PAGE_SIZE);
    return page;
}
