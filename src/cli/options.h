/* The parser and the help that a command's option table gives. */
#pragma once

#include "cli/command.h"
#include "views/output.h"

typedef struct {
    char **operands;
    bool wants_help;
    bool forced; /* --force was given. */
} Parsed;

/* `arguments` follow the command's name, and end with NULL. */
bool options_parse(const Command *command, char **arguments, void *settings, Parsed *parsed,
                   GError **error);

/* The same, on settings that are thrown away. */
bool options_preview(const Command *command, char **arguments, Parsed *parsed, GError **error);

/* One long option with any value attached, such as "--freq=99". The settings may point into it. */
bool options_apply(const Command *command, const char *text, void *settings, GError **error);

bool options_include(const Command *command, const char *name);

/* The Options that the help lists, in its order. */
GArray *options_shown(const Command *command);

/* What the help puts before and after the name of a value, for each OptionForm. */
extern const char *const option_brackets[][2];

void options_print_help(const Command *command, Output *output);
