/* The configuration's keys. Each stands for an option, and its value goes through that option's
 * parser. */
#pragma once

#include "cli/command.h"

typedef struct ConfigKey ConfigKey;

/* NULL, and an error, if there is no such key. */
const ConfigKey *config_key_find(const char *name, GError **error);

/* Whether perf has it too. */
bool config_key_is_shared(const ConfigKey *key);

/* Whether any key is for this command. */
bool config_keys_concern(const Command *command);

bool config_key_check(const ConfigKey *key, const char *value, GError **error);

/* Does nothing if the key is not for this command. The settings may point into `strings`. */
bool config_key_apply(const ConfigKey *key, const char *value, const Command *command,
                      void *settings, GStringChunk *strings, GError **error);

/* The variable's value if that is an absolute path, so that no lookup depends on the current
 * folder. Otherwise NULL. */
const char *config_absolute_variable(const char *name);
