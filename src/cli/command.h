/* A command and its option table. The table gives the parser and the help, and fills the command's
 * own settings struct.
 *
 * The grammar is perf's: bundled letters, attached values, `--name=value`, `--no-name`, any
 * unambiguous prefix of a name, and no options after the first operand, unless the command has
 * `take_operand`. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Stores an option's `value` in `field`. The value is NULL when none was given. */
typedef bool OptionParser(void *field, const char *value, GError **error);

OptionParser option_flag;        /* bool; also takes --no-NAME */
OptionParser option_string;      /* const char * */
OptionParser option_list;        /* const char *, which each use lengthens after a comma */
OptionParser option_strings;     /* GPtrArray * of const char *, made on first use */
OptionParser option_count;       /* uint32_t, from 0 */
OptionParser option_percent;     /* double, from 0 to 100 */
OptionParser option_ignored;     /* Tunes perf's insides, and means nothing here. */
OptionParser option_unsupported; /* perf has it and sonde does not: refused by name. */

/* For a command's own parsers. */
bool option_number(const char *value, uint64_t least, uint64_t most, uint64_t *number,
                   GError **error);

typedef enum {
    VALUE_REQUIRED,
    VALUE_ATTACHED, /* Optional, and only as -xVALUE, -x=VALUE or --name=VALUE. */
    VALUE_OPTIONAL, /* Optional: also the next argument, unless that begins with a dash. */
} OptionForm;

typedef struct {
    char letter;       /* 0 for none. */
    const char *name;  /* NULL for none. */
    const char *value; /* What the help calls the value; NULL if it takes none. */
    const char *help;  /* NULL keeps it out of the help. */
    OptionParser *parse;
    size_t field; /* Offset in the settings; 0 gives the parser all of them. */
    OptionForm form;
    const char *words; /* What a shell offers for a required value, with spaces between; or NULL. */
} Option;

/* Options that fill a struct which lies at `offset` in the settings. */
typedef struct {
    const Option *options; /* Ends with a zeroed one. */
    size_t offset;
} OptionGroup;

enum {
    COMMAND_MAX_GROUPS = 10,
    EXIT_USAGE = 2,
};

typedef struct {
    char **argv;     /* The whole command line. */
    char **operands; /* What follows the options; ends with NULL. */
} Invocation;

typedef struct Command {
    const char *name;
    const char *summary;
    const char *operands; /* For the usage line; NULL if it takes none. */
    const char *examples; /* Lines, each ended by a newline. */
    OptionGroup groups[COMMAND_MAX_GROUPS];
    const void *defaults; /* The settings before any option. */
    size_t settings_size;
    /* Returns the exit status. If it sets `error`, that is printed. */
    int (*run)(void *settings, const Invocation *invocation, GError **error);
    void (*clear)(void *settings); /* Frees what its parsers made; may be NULL. */
    /* Runs between the configuration's options and the command line's; may be NULL. */
    void (*configured)(void *settings);
    /* If not NULL, it gets the settings and each operand in turn, and options may follow those. */
    OptionParser *take_operand;
    int error_status; /* If not 0, the exit status of every error. */
    /* If not NULL, it takes over when the last word of its name comes first. */
    const struct Command *subcommand;
} Command;

extern const Command config_command;
extern const Command record_command;
extern const Command stat_command;
extern const Command top_command;
extern const Command list_command;
extern const Command probe_command;
extern const Command doctor_command;
extern const Command report_command;
extern const Command annotate_command;
extern const Command diff_command;
extern const Command html_command;
extern const Command script_command;
extern const Command export_command;
extern const Command timechart_command;
extern const Command timechart_record_command;
extern const Command evlist_command;
extern const Command buildid_list_command;
extern const Command buildid_cache_command;
extern const Command archive_command;

/* Fill a CacheSettings. The configuration gives them, so the help does not. */
extern const Option cache_options[];
