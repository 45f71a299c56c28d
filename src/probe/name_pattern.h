/* A function's name as a user writes it, compared with the names that compilers write.
 *
 * Outer namespaces, template arguments, parameters, Rust's hashes and Go's import paths may all be
 * left out. Where they are given they must agree, though not in spacing or the place of `const`. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct NamePattern NamePattern;

/* Only the functions that fit best are meant. */
typedef enum {
    FIT_NONE,
    FIT_GLOB_END,
    FIT_GLOB,
    FIT_END, /* Without its outer namespaces. */
    FIT_WHOLE,
} Fit;

NamePattern *name_pattern_new(const char *text);
void name_pattern_free(NamePattern *pattern);

/* An identifier that ends every name that fits, template arguments aside; or NULL. */
const char *name_pattern_key(const NamePattern *pattern);

/* `name` is mangled or not. `own` is the function's DW_AT_name, which alone has Rust's generic
 * arguments, and `parameters` is as in "(int, char*)". Each serves where `name` is silent, and may
 * be NULL. */
Fit name_pattern_fit(const NamePattern *pattern, const char *name, const char *own,
                     const char *parameters);
bool name_pattern_has_parameters(const NamePattern *pattern);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(NamePattern, name_pattern_free)
