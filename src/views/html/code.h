/* The source and assembly of the hot functions. Rows carry no costs, since those depend on what
 * the reader selects: each instruction and line is a numbered slot, and stacks name their slots. */
#pragma once

#include "query/lens.h"
#include "views/html/tree.h"

/* Returns the slot of each frame's instruction, by FrameId, or 0. Free it with g_free. */
uint32_t *page_add_code(Page *page, PageTree *tree, const Catalog *catalog, const Metric *metric,
                        const Lens *lens);
