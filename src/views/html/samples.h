/* The samples that a lens keeps, with their stacks, threads and metrics. What it drops is not in
 * the page at all. */
#pragma once

#include "query/lens.h"
#include "views/html/tracks.h"

/* `slot_of_frame` is from `page_add_code`, or NULL. */
void page_add_samples(Page *page, PageTree *tree, PageThreads *threads, const Catalog *catalog,
                      const Lens *lens, const uint32_t *slot_of_frame);

void page_add_metrics(Page *page, const Catalog *catalog, const Metric *first, const Lens *lens);
