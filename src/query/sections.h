/* The short tables that follow a summary, for each instrument that was recorded. */
#pragma once

#include "query/views.h"

/* Of Sheet. Each one's name is its title, and its caption its totals. */
GPtrArray *sections_list(const Catalog *catalog, const Lens *lens);
