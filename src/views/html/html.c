#include "views/html/html.h"

#include "views/html/code.h"
#include "views/html/samples.h"

void html_add_profile(Page *page, const Catalog *catalog, const Metric *metric, const Lens *lens,
                      bool with_code)
{
    g_auto(PageTree) tree;
    page_tree_init(&tree, page);
    g_auto(PageThreads) threads;
    page_threads_init(&threads, page, catalog->profile);
    g_autofree uint32_t *slot_of_frame =
        with_code && metric ? page_add_code(page, &tree, catalog, metric, lens) : NULL;
    page_add_metrics(page, catalog, metric, lens);
    page_add_samples(page, &tree, &threads, catalog, lens, slot_of_frame);
    page_add_tracks(page, &threads, catalog->profile->timeline, lens_drops_samples(lens));
    if (metric)
        page_add_findings(page, &tree, catalog, metric, lens);
}
