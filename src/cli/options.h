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

/* One long option with any value attached, such as "--freq=99". The settings may point into it. */
bool options_apply(const Command *command, const char *text, void *settings, GError **error);

bool options_include(const Command *command, const char *name);

void options_print_help(const Command *command, Output *output);
