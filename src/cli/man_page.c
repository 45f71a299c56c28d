#include "cli/manual.h"
#include "cli/options.h"

/* Unescaped, roff would take some of these for orders, and print others as look-alikes that a
 * shell does not know. */
static void add_escaped(GString *text, const char *plain)
{
    static const char *const escapes[128] = {
        ['-'] = "\\-",   ['\\'] = "\\e",  ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    for (const unsigned char *at = (const unsigned char *)plain; *at; at++) {
        if (*at == '.' && text->str[text->len - 1] == '\n')
            g_string_append(text, "\\&");
        if (*at < G_N_ELEMENTS(escapes) && escapes[*at])
            g_string_append(text, escapes[*at]);
        else
            g_string_append_c(text, (char)*at);
    }
}

/* `before` and `after` are roff. */
static void add(GString *text, const char *before, const char *plain, const char *after)
{
    g_string_append(text, before);
    add_escaped(text, plain);
    g_string_append(text, after);
}

char *man_page_name(const Command *command)
{
    return g_strdelimit(g_strconcat("sonde-", command->name, NULL), " ", '-');
}

static void add_option(GString *text, const Option *option)
{
    g_string_append(text, ".TP\n");
    if (option->letter)
        add(text, "\\fB\\-", (char[]){option->letter, '\0'}, option->name ? "\\fR, " : "\\fR");
    if (option->name)
        add(text, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value) {
        g_string_append(text, option_brackets[option->form][0]);
        add(text, "\\fI", option->value, "\\fR");
        g_string_append(text, option_brackets[option->form][1]);
    }
    add(text, "\n", option->help, ".\n");
}

void man_page_write(GString *text, const Command *command, const char *name)
{
    g_autofree char *title = g_ascii_strup(name, -1);
    add(text, ".TH ", title, " 1 \"\" \"sonde " SONDE_VERSION "\" \"sonde manual\"\n.nh\n.ad l\n");
    add(text, ".SH NAME\n", name, " \\- ");
    g_string_append_c(text, g_ascii_tolower(command->summary[0]));
    add(text, "", command->summary + 1, "\n");
    add(text, ".SH SYNOPSIS\n\\fBsonde ", command->name, "\\fR [\\fIoptions\\fR]");
    if (command->operands)
        add(text, " ", command->operands, "");
    add(text, "\n.SH DESCRIPTION\n", command->summary, ".\n.SH OPTIONS\n");
    g_autoptr(GArray) options = options_shown(command);
    for (guint i = 0; i < options->len; i++)
        add_option(text, &g_array_index(options, Option, i));
    add(text, ".SH EXAMPLES\n.EX\n", command->examples, ".EE\n");
    g_string_append(text, ".SH SEE ALSO\n\\fBsonde\\fR(1)");
    if (command->subcommand) {
        g_autofree char *inner = man_page_name(command->subcommand);
        add(text, ", \\fB", inner, "\\fR(1)");
    }
    g_string_append_c(text, '\n');
}

void man_page_list(GString *text, const Command *command)
{
    g_autofree char *name = man_page_name(command);
    add(text, ".TP\n\\fB", name, "\\fR(1)\n");
    add(text, "", command->summary, ".\n");
}
