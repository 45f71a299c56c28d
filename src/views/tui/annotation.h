/* The window of source and assembly. */
#pragma once

#include "views/text/listing_layout.h"
#include "views/tui/window.h"

/* The routines that match `pattern`, or all with NULL, one at a time. They are those of `file`,
 * without costs, unless that is NULL. */
Window *annotation_window_new(const char *pattern, Object *file, const ListingStyle *style);

Window *annotation_window_of(const Function *function);
