/* Failures. A message is one line that names the cause and, where there is one, the cure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets `error` and returns false, so that a failing function can end `return error_set(...)`. */
#define error_set(error, ...) (error_format((error), 0, __VA_ARGS__), false)

/* The same, with an errno value that callers can test as `(*error)->code`. */
#define error_set_code(error, code, ...) (error_format((error), (code), __VA_ARGS__), false)

/* Marks a failure, if there is one, as a mistake in the command line that shows only later, as in
 * a name that the recording lacks. Returns false. */
bool error_blame_usage(GError **error);
bool error_is_usage(const GError *error);

void error_format(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
