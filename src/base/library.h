/* Libraries that few runs need, and whose own dependencies would slow every start. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* With a list in the form `#define FUNCTIONS(X) X(first) X(second)`, these give a struct's
 * members, typed by the library's own header, and the names to fill them from. */
#define LIBRARY_MEMBER(name) typeof(name) *name; // NOLINT(bugprone-macro-parentheses)
#define LIBRARY_NAME(name) #name,

/* Fills `functions`, a struct with a pointer for each name. The names end with NULL. The library
 * stays loaded. */
bool library_load(const char *file, const char *const *names, void *functions, GError **error);
