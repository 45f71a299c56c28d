/* What the page's timeline has beside samples: threads, counters, marks and spells. */
#pragma once

#include "query/cast.h"
#include "views/html/tree.h"

typedef struct {
    uint64_t origin; /* The page's time 0: no sample, wait or mark begins before it. */
    json_object *list;
    PageNumbers numbers; /* By pid and tid. */
    PageNumbers pids;    /* A set. */
} PageThreads;

void page_threads_init(PageThreads *threads, Page *page, const Profile *profile);
void page_threads_clear(PageThreads *threads);

/* The thread's number. It is added if it is new. */
uint32_t page_thread(PageThreads *threads, TimelineThread thread);

/* One more than the CPU, or 0 if that is unknown. The viewer makes an array by this number. */
static inline uint32_t page_cpu(int32_t cpu)
{
    return cpu >= 0 && cpu < MOST_CPUS_SHOWN ? (uint32_t)cpu + 1 : 0;
}

/* With `only_known`, threads that have not been added yet are left out. */
void page_add_tracks(Page *page, PageThreads *threads, const Timeline *timeline, bool only_known);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PageThreads, page_threads_clear)
