/* How the Firefox Profiler's format spells a table: as columns, in which a string is a number. */
#pragma once

#include "views/export/notation.h"

/* `,"name":[...]`, where `statement` prints the item `i`. */
#define COLUMN(output, name, count, statement)                                                     \
    do {                                                                                           \
        output_text((output), ",\"" name "\":[");                                                  \
        for (uint32_t i = 0; i < (count); i++) {                                                   \
            output_comma((output), i);                                                             \
            statement;                                                                             \
        }                                                                                          \
        output_text((output), "]");                                                                \
    } while (0)

/* `,"name":{"length":count`. The caller ends it. */
void firefox_begin_table(Output *output, const char *name, uint32_t count);

/* `value` is JSON. */
void firefox_constant_column(Output *output, const char *name, uint32_t count, const char *value);

typedef struct FirefoxStrings FirefoxStrings;

FirefoxStrings *firefox_strings_new(void);
void firefox_strings_free(FirefoxStrings *strings);

/* Prints its number. `text` must outlive `strings`. */
void firefox_print_string(Output *output, FirefoxStrings *strings, const char *text);

/* The array that those numbers refer to. */
void firefox_print_strings(Output *output, const FirefoxStrings *strings);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FirefoxStrings, firefox_strings_free)
