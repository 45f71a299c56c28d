/* The parser and the help that a command's option table gives. */
#pragma once

#include "cli/command.h"
#include "views/output.h"

typedef struct {
    char **operands;
    bool wants_help;
} Parsed;

/* `arguments` follow the command's name, and end with NULL. */
bool options_parse(const Command *command, char **arguments, void *settings, Parsed *parsed,
                   GError **error);

void options_print_help(const Command *command, Output *output);
