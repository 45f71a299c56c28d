#include "cli/options.h"

#include <math.h>

enum {
    HELP_COLUMN = 32,
};

const char *const option_brackets[][2] = {
    [VALUE_REQUIRED] = {" ", ""},
    [VALUE_ATTACHED] = {"[=", "]"},
    [VALUE_OPTIONAL] = {" [", "]"},
};

/* An option, with where its group's struct lies in the settings. */
typedef struct {
    const Option *option;
    size_t offset;
    bool negated;
} Match;

typedef struct {
    const Command *command;
    char **next; /* NULL when the option is not from the command line. */
    void *settings;
    bool forced;
} Parser;

bool option_flag(void *field, const char *value, GError **error)
{
    *(bool *)field = true;
    return true;
}

bool option_string(void *field, const char *value, GError **error)
{
    *(const char **)field = value;
    return true;
}

bool option_list(void *field, const char *value, GError **error)
{
    const char **list = field;
    g_autofree char *joined = *list ? g_strconcat(*list, ",", value, NULL) : g_strdup(value);
    *list = g_intern_string(joined);
    return true;
}

bool option_strings(void *field, const char *value, GError **error)
{
    GPtrArray **strings = field;
    if (!*strings)
        *strings = g_ptr_array_new();
    g_ptr_array_add(*strings, (char *)value);
    return true;
}

bool option_number(const char *value, uint64_t least, uint64_t most, uint64_t *number,
                   GError **error)
{
    bool is_hex = g_ascii_strncasecmp(value, "0x", 2) == 0;
    if (g_ascii_string_to_unsigned(is_hex ? value + 2 : value, is_hex ? 16 : 10, least, most,
                                   number, NULL))
        return true;
    return error_set(error,
                     "'%s' is not a whole number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT,
                     value, least, most);
}

bool option_count(void *field, const char *value, GError **error)
{
    uint64_t number;
    if (!option_number(value, 0, UINT32_MAX, &number, error))
        return false;
    *(uint32_t *)field = (uint32_t)number;
    return true;
}

bool option_percent(void *field, const char *value, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);
    if (end == value || (*end && !g_str_equal(end, "%")) || isnan(percent) || percent < 0 ||
        percent > 100)
        return error_set(error, "'%s' is not a percentage from 0 to 100", value);
    *(double *)field = percent;
    return true;
}

bool option_ignored(void *field, const char *value, GError **error)
{
    return true;
}

bool option_unsupported(void *field, const char *value, GError **error)
{
    return error_set(error, "sonde does not have this feature of perf's; leave the option out");
}

static bool is_end(const Option *option)
{
    return !option->letter && !option->name;
}

/* The command's options in turn: start from a zeroed match. */
static bool next_option(const Command *command, size_t *group, Match *match)
{
    for (; *group < COMMAND_MAX_GROUPS && command->groups[*group].options; ++*group) {
        match->option = match->option ? match->option + 1 : command->groups[*group].options;
        match->offset = command->groups[*group].offset;
        if (!is_end(match->option))
            return true;
        match->option = NULL;
    }
    return false;
}

static bool find_letter(const Command *command, char letter, Match *match, GError **error)
{
    *match = (Match){0};
    for (size_t group = 0; next_option(command, &group, match);) {
        if (match->option->letter == letter)
            return true;
    }
    return error_set(error, "unknown option -%c; see 'sonde %s --help'", letter, command->name);
}

/* The option's name, or its opposite: "no-NAME" for "NAME" and "NAME" for "no-NAME". */
static char *spelling(const Option *option, bool negated)
{
    bool can_negate = option->parse == option_flag || option->parse == option_ignored;
    if (!option->name || (negated && !can_negate))
        return NULL;
    if (!negated)
        return g_strdup(option->name);
    return g_str_has_prefix(option->name, "no-") ? g_strdup(option->name + strlen("no-"))
                                                 : g_strconcat("no-", option->name, NULL);
}

static bool find_name(const Command *command, const char *name, Match *found, GError **error)
{
    g_autoptr(GString) candidates = g_string_new(NULL);
    unsigned count = 0;
    for (int negated = 0; negated <= 1; negated++) {
        Match match = {.negated = negated};
        for (size_t group = 0; next_option(command, &group, &match);) {
            g_autofree char *full = spelling(match.option, negated);
            if (!full || !g_str_has_prefix(full, name))
                continue;
            *found = match;
            if (g_str_equal(full, name))
                return true;
            g_string_append_printf(candidates, "%s--%s", count++ ? ", " : "", full);
        }
    }
    if (count > 1)
        return error_set(error, "option --%s is ambiguous; it could be %s", name, candidates->str);
    return count == 1 ||
           error_set(error, "unknown option --%s; see 'sonde %s --help'", name, command->name);
}

static bool apply(Parser *parser, Match match, const char *shown, const char *attached,
                  GError **error)
{
    const Option *option = match.option;
    void *field = (char *)parser->settings + match.offset + option->field;
    if (attached && (!option->value || match.negated))
        return error_set(error, "option %s takes no value", shown);
    if (g_strcmp0(option->name, "force") == 0)
        parser->forced = !match.negated;
    if (match.negated) {
        if (option->parse == option_flag)
            *(bool *)field = false;
        return true;
    }
    const char *value = attached;
    const char *following = parser->next ? *parser->next : NULL;
    if (option->value && !value && following &&
        (option->form == VALUE_REQUIRED || (option->form == VALUE_OPTIONAL && *following != '-')))
        value = *parser->next++;
    if (option->value && !value && option->form == VALUE_REQUIRED &&
        option->parse != option_unsupported)
        return error_set(error, "option %s needs a value: %s", shown, option->value);
    if (option->parse(field, value, error))
        return true;
    if (parser->next)
        g_prefix_error(error, "%s: ", shown);
    return false;
}

static bool parse_long(Parser *parser, const char *text, GError **error)
{
    const char *equals = strchr(text, '=');
    g_autofree char *shown = g_strndup(text, equals ? (size_t)(equals - text) : strlen(text));
    Match match = {0};
    return find_name(parser->command, shown + 2, &match, error) &&
           apply(parser, match, shown, equals ? equals + 1 : NULL, error);
}

static bool parse_letters(Parser *parser, const char *text, GError **error)
{
    for (const char *letter = text + 1; *letter; letter++) {
        Match match;
        if (!find_letter(parser->command, *letter, &match, error))
            return false;
        const char shown[] = {'-', *letter, '\0'};
        const char *rest = letter + 1;
        if (match.option->value && *rest) {
            bool has_equals = *rest == '=' && match.option->form != VALUE_REQUIRED;
            return apply(parser, match, shown, rest + has_equals, error);
        }
        if (!apply(parser, match, shown, NULL, error))
            return false;
    }
    return true;
}

static bool is_option(const char *argument)
{
    return argument[0] == '-' && argument[1];
}

bool options_parse(const Command *command, char **arguments, void *settings, Parsed *parsed,
                   GError **error)
{
    Parser parser = {command, arguments, settings};
    *parsed = (Parsed){0};
    while (*parser.next && (is_option(*parser.next) || command->take_operand)) {
        const char *text = *parser.next++;
        if (!is_option(text)) {
            if (!command->take_operand(settings, text, error))
                return false;
            continue;
        }
        if (g_str_equal(text, "--"))
            break;
        parsed->wants_help = g_str_equal(text, "--help") || g_str_equal(text, "-h");
        if (parsed->wants_help)
            return true;
        if (!(text[1] == '-' ? parse_long : parse_letters)(&parser, text, error))
            return false;
    }
    while (*parser.next && command->take_operand) {
        if (!command->take_operand(settings, *parser.next++, error))
            return false;
    }
    parsed->operands = parser.next;
    parsed->forced = parser.forced;
    if (*parser.next && !command->operands)
        return error_set(error, "unexpected argument '%s'; %ssee 'sonde %s --help'", *parser.next,
                         options_include(command, "input") ? "name a recording with -i, and " : "",
                         command->name);
    return true;
}

bool options_preview(const Command *command, char **arguments, Parsed *parsed, GError **error)
{
    g_autofree void *settings = g_memdup2(command->defaults, command->settings_size);
    bool valid = options_parse(command, arguments, settings, parsed, error);
    if (command->clear)
        command->clear(settings);
    return valid;
}

bool options_apply(const Command *command, const char *text, void *settings, GError **error)
{
    return parse_long(&(Parser){command, NULL, settings}, text, error);
}

bool options_include(const Command *command, const char *name)
{
    Match match = {0};
    for (size_t group = 0; next_option(command, &group, &match);) {
        if (g_strcmp0(match.option->name, name) == 0)
            return true;
    }
    return false;
}

GArray *options_shown(const Command *command)
{
    GArray *options = g_array_new(FALSE, FALSE, sizeof(Option));
    Match match = {0};
    for (size_t group = 0; next_option(command, &group, &match);) {
        /* Where two groups have one letter, it is the first's. */
        Option shown = *match.option;
        Match owner;
        if (shown.letter && find_letter(command, shown.letter, &owner, NULL) &&
            owner.option != match.option)
            shown.letter = 0;
        if (shown.help)
            g_array_append_val(options, shown);
    }
    const Option help = {'h', "help", NULL, "Show this help"};
    return g_array_append_val(options, help);
}

static void print_option(const Option *option, Output *output)
{
    g_autoptr(GString) usage = g_string_new("  ");
    if (option->letter)
        g_string_append_printf(usage, "-%c%s", option->letter, option->name ? ", " : "");
    if (option->name)
        g_string_append_printf(usage, "%s--%s", option->letter ? "" : "    ", option->name);
    if (option->value)
        g_string_append_printf(usage, "%s%s%s", option_brackets[option->form][0], option->value,
                               option_brackets[option->form][1]);
    if (usage->len >= HELP_COLUMN - 1) {
        output_format(output, "%s\n", usage->str);
        g_string_truncate(usage, 0);
    }
    output_format(output, "%-*s%s\n", HELP_COLUMN, usage->str, option->help);
}

void options_print_help(const Command *command, Output *output)
{
    output_format(output, "Usage: sonde %s [options]%s%s\n\n%s.\n\nOptions:\n", command->name,
                  command->operands ? " " : "", command->operands ? command->operands : "",
                  command->summary);
    g_autoptr(GArray) options = options_shown(command);
    for (guint i = 0; i < options->len; i++)
        print_option(&g_array_index(options, Option, i), output);
    output_text(output, "\nExamples:\n");
    g_auto(GStrv) lines = g_strsplit(command->examples, "\n", 0);
    for (char **line = lines; *line && **line; line++)
        output_format(output, "  %s\n", *line);
}
