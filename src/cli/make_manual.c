/* usage: make-manual TEMPLATES OUTPUT
 * The build runs it to write the man pages and the completions into the folder OUTPUT. */
#include "cli/commands.h"
#include "cli/manual.h"

#include <errno.h>
#include <stdlib.h>

typedef struct {
    const char *source;
    const char *product;
    CommandWriter *names;   /* Gives what replaces the line @NAMES@. */
    CommandWriter *options; /* The same for @OPTIONS@; may be NULL. */
} Template;

static const Template templates[] = {
    {"sonde.1.in", "man1/sonde.1", man_page_list},
    {"sonde.bash.in", "sonde.bash", completion_bash_name, completion_bash_options},
    {"sonde.zsh.in", "_sonde", completion_zsh_name, completion_zsh_options},
    {"sonde.fish.in", "sonde.fish", completion_fish_name, completion_fish_options},
};

static void fill(GString *text, const char *marker, CommandWriter *write)
{
    g_autoptr(GString) filling = g_string_new(NULL);
    for (const Command *const *outer = commands; *outer; outer++) {
        for (const Command *command = *outer; command; command = command->subcommand)
            write(filling, command);
    }
    g_string_replace(text, marker, filling->str, 0);
}

static bool save(const char *folder, const char *name, const GString *text, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents_full(path, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0666, error);
}

static bool write_template(const Template *template, const char *sources, const char *output,
                           GError **error)
{
    g_autofree char *path = g_build_filename(sources, template->source, NULL);
    g_autofree char *contents = NULL;
    if (!g_file_get_contents(path, &contents, NULL, error))
        return false;
    g_autoptr(GString) text = g_string_new(contents);
    g_string_replace(text, "@VERSION@", SONDE_VERSION, 0);
    fill(text, "@NAMES@\n", template->names);
    if (template->options)
        fill(text, "@OPTIONS@\n", template->options);
    return save(output, template->product, text, error);
}

static bool write_page(const Command *command, const char *folder, GError **error)
{
    g_autofree char *name = man_page_name(command);
    if (!command->examples)
        return error_set(error, "the command '%s' has no examples", command->name);
    g_autoptr(GString) text = g_string_new(NULL);
    man_page_write(text, command, name);
    g_autofree char *file = g_strconcat(name, ".1", NULL);
    return save(folder, file, text, error) &&
           (!command->subcommand || write_page(command->subcommand, folder, error));
}

static bool write_all(const char *sources, const char *output, GError **error)
{
    g_autofree char *pages = g_build_filename(output, "man1", NULL);
    if (g_mkdir_with_parents(pages, 0777) != 0)
        return error_set(error, "cannot make %s: %s", pages, g_strerror(errno));
    for (const Command *const *command = commands; *command; command++) {
        if (!write_page(*command, pages, error))
            return false;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++) {
        if (!write_template(&templates[i], sources, output, error))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc == 3 && write_all(argv[1], argv[2], &error))
        return EXIT_SUCCESS;
    g_printerr("%s\n", error ? error->message : "usage: make-manual TEMPLATES OUTPUT");
    return EXIT_FAILURE;
}
