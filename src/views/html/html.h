/* One self-contained page, of a profile or of a comparison. */
#pragma once

#include "query/comparison.h"
#include "views/html/overview.h"

/* `metric` is the one that the page opens on; NULL if there are no samples. */
void html_add_profile(Page *page, const Catalog *catalog, const Metric *metric, const Lens *lens,
                      bool with_code);

/* The stacks of old and new runs in one tree, with functions matched as a comparison does. */
typedef struct HtmlVersus HtmlVersus;

HtmlVersus *html_versus_new(Page *page, const Lens *lens);
void html_versus_free(HtmlVersus *versus);

/* `comparisons` have been given the run already. Nothing of the catalog is kept. */
void html_versus_add_run(HtmlVersus *versus, Side side, const Catalog *catalog,
                         const GPtrArray *comparisons);

/* Call it once they are judged. */
void html_versus_finish(HtmlVersus *versus, const GPtrArray *comparisons);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(HtmlVersus, html_versus_free)
