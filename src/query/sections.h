/* The short tables that follow a summary, for each instrument that was recorded. */
#pragma once

#include "query/views.h"

/* The lens through which they look: it also hides the kernel and the runtime libraries. */
Lens sections_lens(const Lens *lens);

/* Of Sheet. Each one's name is its title, and its caption its totals. */
GPtrArray *sections_list(const Catalog *catalog, const Lens *lens);
