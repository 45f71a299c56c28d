/* perf's filters of names: globs, joined by ! & | and parentheses, as in "tcp_* & !*_init". */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* On failure, the error's code is the offset of the mistake in `filter`. */
bool name_filter_check(const char *filter, GError **error);

/* A glob may match either spelling; `other` may be NULL. The filter must have been checked. */
bool name_filter_accepts(const char *filter, const char *name, const char *other);
