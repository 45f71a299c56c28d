/* The defaults that configuration files give. */
#pragma once

#include "cli/command.h"

typedef struct Config Config;

/* Reads and checks every file that applies. `force` accepts those of other users. */
Config *config_load(bool force, GError **error);
void config_free(Config *config);

/* Comes before the command line is parsed. The settings may point into `config`. */
void config_apply(Config *config, const Command *command, void *settings);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)
