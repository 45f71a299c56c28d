#include "cli/manual.h"
#include "cli/options.h"

/* What a shell can offer for a value or an operand. */
typedef struct {
    const char *const *values; /* The names that the tables give to such values. */
    const char *bash;          /* A case of _sonde_offer in the template. */
    const char *zsh;           /* An action of _arguments. */
    const char *fish;          /* Flags of complete. */
} Offer;

#define VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const Offer offers[] = {
    {VALUES("FILE", "PATH", "PROGRAM", "MODULE", "RECORDING", "OLD NEW"), "file", "_files", "-F"},
    {VALUES("FOLDER"), "folder", "_files -/", "-f -a '(__fish_complete_directories)'"},
    {VALUES("PID"), "process", "_pids", "-f -a '(__fish_complete_pids)'"},
    {VALUES("USER"), "user", "_users", "-f -a '(__fish_complete_users)'"},
    {VALUES("EVENT"), "event", "_sonde_events", "-f -a '(__sonde_events)'"},
    {VALUES("COMMAND"), "command", "_command_names -e", "-F -a '(__fish_complete_command)'"},
};

static const Offer nothing = {NULL, "text", " ", "-f"};

/* It goes by the first name in `usage`, which may be NULL: FILE in "[FILE,...] [FUNCTION]". */
static const Offer *offer_for(const char *usage)
{
    const char *start = usage ? usage + (*usage == '[') : "";
    for (size_t i = 0; i < G_N_ELEMENTS(offers); i++) {
        for (const char *const *value = offers[i].values; *value; value++) {
            if (g_str_has_prefix(start, *value) && !g_ascii_isalpha(start[strlen(*value)]))
                return &offers[i];
        }
    }
    return &nothing;
}

/* Those of the help, and the --no-NAME of each flag whose help speaks of that. */
static GArray *offered_options(const Command *command, GStringChunk *names)
{
    GArray *options = options_shown(command);
    for (guint i = 0, count = options->len; i < count; i++) {
        const Option *option = &g_array_index(options, Option, i);
        g_autofree char *opposite = g_strconcat("--no-", option->name, NULL);
        if (option->name && option->parse == option_flag && strstr(option->help, opposite)) {
            Option negated = {.name = g_string_chunk_insert(names, opposite + strlen("--")),
                              .help = option->help};
            g_array_append_val(options, negated);
        }
    }
    return options;
}

typedef void OptionWriter(GString *text, const Command *command, const Option *option);

static void add_options(GString *text, const Command *command, OptionWriter *write)
{
    g_autoptr(GStringChunk) names = g_string_chunk_new(256);
    g_autoptr(GArray) options = offered_options(command, names);
    for (guint i = 0; i < options->len; i++)
        write(text, command, &g_array_index(options, Option, i));
}

/* Puts a backslash before each of the `special` characters. */
static char *escaped(const char *plain, const char *special)
{
    GString *text = g_string_new(NULL);
    for (const char *at = plain; *at; at++)
        g_string_append_printf(text, "%s%c", strchr(special, *at) ? "\\" : "", *at);
    return g_string_free(text, FALSE);
}

void completion_bash_name(GString *text, const Command *command)
{
    g_string_append_printf(text, "        '%s'\n", command->name);
}

static void add_bash_option(GString *text, const Command *command, const Option *option)
{
    const char *kind = !option->value || option->form == VALUE_ATTACHED ? "flag"
                       : option->form == VALUE_OPTIONAL                 ? "optional"
                                                        : offer_for(option->value)->bash;
    g_autofree char *takes =
        option->words ? g_strdup_printf("'words %s'", option->words) : g_strdup(kind);
    if (option->letter)
        g_string_append_printf(text, "            [-%c]=%s\n", option->letter, takes);
    if (option->name)
        g_string_append_printf(text, "            [--%s]=%s\n", option->name, takes);
}

void completion_bash_options(GString *text, const Command *command)
{
    g_string_append_printf(text, "    '%s')\n        operands='%s'\n        options=(\n",
                           command->name, offer_for(command->operands)->bash);
    add_options(text, command, add_bash_option);
    g_string_append(text, "        )\n        ;;\n");
}

void completion_zsh_name(GString *text, const Command *command)
{
    g_autofree char *entry = g_strconcat(command->name, ":", command->summary, NULL);
    g_autofree char *quoted = g_shell_quote(entry);
    g_string_append_printf(text, "        %s\n", quoted);
}

/* `spelling` ends with the mark that tells _arguments where the value goes. */
static void add_zsh_spelling(GString *text, const Option *option, const char *spelling)
{
    g_autofree char *help = escaped(option->help, "\\[]:");
    g_autoptr(GString) entry = g_string_new(NULL);
    g_string_printf(entry, "*%s[%s]", spelling, help);
    if (option->value) {
        g_autofree char *value = escaped(option->value, "\\:");
        g_autofree char *action = option->words ? g_strdup_printf("_sonde_words %s", option->words)
                                                : g_strdup(offer_for(option->value)->zsh);
        g_string_append_printf(entry, "%s%s:%s", option->form == VALUE_REQUIRED ? ":" : "::", value,
                               action);
    }
    g_autofree char *quoted = g_shell_quote(entry->str);
    g_string_append_printf(text, "            %s\n", quoted);
}

static void add_zsh_option(GString *text, const Command *command, const Option *option)
{
    bool is_attached = option->form == VALUE_ATTACHED;
    if (option->letter) {
        const char *mark = !option->value ? "" : is_attached ? "-" : "+";
        add_zsh_spelling(text, option, (char[]){'-', option->letter, *mark, '\0'});
    }
    if (option->name) {
        const char *mark = !option->value ? "" : is_attached ? "=-" : "=";
        g_autofree char *spelling = g_strconcat("--", option->name, mark, NULL);
        add_zsh_spelling(text, option, spelling);
    }
}

void completion_zsh_options(GString *text, const Command *command)
{
    g_string_append_printf(text, "    '%s')\n        specs=(\n", command->name);
    add_options(text, command, add_zsh_option);
    const Offer *offer = offer_for(command->operands);
    if (offer == offer_for("COMMAND"))
        g_string_append_printf(text, "            '(-)1:command:%s' '*::argument:_normal'\n",
                               offer->zsh);
    else if (command->operands)
        g_string_append_printf(text, "            '*:operand:%s'\n", offer->zsh);
    g_string_append(text, "        )\n        ;;\n");
}

void completion_fish_name(GString *text, const Command *command)
{
    const char *space = strchr(command->name, ' ');
    g_autofree char *summary = escaped(command->summary, "\\'");
    g_string_append_printf(text, "complete -c sonde -n '__sonde_after %.*s' -a %s -d '%s'\n",
                           space ? (int)(space - command->name) : 0, command->name,
                           space ? space + 1 : command->name, summary);
}

static void add_fish_condition(GString *text, const Command *command)
{
    g_string_append_printf(text, "complete -c sonde -n '__sonde_in %s", command->name);
    if (command->subcommand)
        g_string_append_printf(text, "; and not __sonde_in %s", command->subcommand->name);
    g_string_append_c(text, '\'');
}

static void add_fish_option(GString *text, const Command *command, const Option *option)
{
    add_fish_condition(text, command);
    if (option->letter)
        g_string_append_printf(text, " -s %c", option->letter);
    if (option->name)
        g_string_append_printf(text, " -l %s", option->name);
    if (option->words)
        g_string_append_printf(text, " -r -f -a '(__sonde_words %s)'", option->words);
    else if (option->value && option->form == VALUE_REQUIRED)
        g_string_append_printf(text, " -r %s", offer_for(option->value)->fish);
    g_autofree char *help = escaped(option->help, "\\'");
    g_string_append_printf(text, " -d '%s'\n", help);
}

static void add_fish_taker(GString *text, const Command *command, const Option *option)
{
    if (!option->value || option->form != VALUE_REQUIRED)
        return;
    if (option->letter)
        g_string_append_printf(text, " -%c", option->letter);
    if (option->name)
        g_string_append_printf(text, " --%s", option->name);
}

void completion_fish_options(GString *text, const Command *command)
{
    add_options(text, command, add_fish_option);
    add_fish_condition(text, command);
    const Offer *offer = offer_for(command->operands);
    if (offer != offer_for("COMMAND")) {
        g_string_append_printf(text, " %s\n", offer->fish);
        return;
    }
    /* To find the program's name, fish must know which options take the next word. */
    g_string_append_printf(text, " -a '(__sonde_program %d", strchr(command->name, ' ') ? 4 : 3);
    add_options(text, command, add_fish_taker);
    g_string_append(text, ")'\n");
}
