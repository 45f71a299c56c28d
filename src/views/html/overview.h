/* The top of the page: what was recorded and where, how far to trust it, and what stands out. */
#pragma once

#include "profile/health.h"
#include "query/lens.h"
#include "views/html/tree.h"

/* The command, the machine, the lens and the health. */
void page_add_overview(Page *page, const Profile *profile, const Health *health, const Lens *lens);

void page_add_findings(Page *page, PageTree *tree, const Catalog *catalog, const Metric *metric,
                       const Lens *lens);
