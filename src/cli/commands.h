/* The commands that sonde has, and those that other programs add to it. */
#pragma once

#include "cli/command.h"

/* In the order of the overview; ends with NULL. */
extern const Command *const commands[];

/* The command that the first one or two of `words` name, which are then stepped over. NULL if sonde
 * has no such command. */
const Command *commands_take(char ***words);

/* Becomes the program sonde-NAME on PATH, where NAME is the first of `words` and its arguments are
 * the rest. Returns only on failure, with the exit status. */
int commands_run_external(char **words, GError **error);
