/* The examples in each command's help, and the values that a shell offers, go through the real
 * parser, and nothing is run. */
#include "cli/commands.h"
#include "cli/options.h"
#include "unit.h"

/* Ends the words where the shell would take over. */
static char **own_words(char **words)
{
    static const char *const operators[] = {"|", "&&", ">", NULL};
    GPtrArray *own = g_ptr_array_new();
    for (char **word = words + g_str_equal(words[0], "sudo"); *word; word++) {
        if (g_strv_contains(operators, *word))
            break;
        g_ptr_array_add(own, *word);
    }
    g_ptr_array_add(own, NULL);
    return (char **)g_ptr_array_free(own, FALSE);
}

static bool parses(const char *line, GError **error)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, error))
        return false;
    g_autofree char **argv = own_words(words);
    assert_string_equal(argv[0], "sonde");
    char **arguments = argv + 1;
    const Command *command = commands_take(&arguments);
    assert_non_null(command);
    return options_preview(command, arguments, &(Parsed){0}, error);
}

static void check_examples(const Command *command)
{
    assert_non_null(command->examples);
    g_auto(GStrv) lines = g_strsplit(command->examples, "\n", 0);
    for (char **line = lines; line[1]; line++) {
        g_autoptr(GError) error = NULL;
        if (!parses(*line, &error))
            fail_msg("%s: %s", *line, error->message);
    }
}

static void check_words(const Command *command)
{
    g_autoptr(GArray) options = options_shown(command);
    for (guint i = 0; i < options->len; i++) {
        const Option *option = &g_array_index(options, Option, i);
        g_auto(GStrv) words = g_strsplit(option->words ? option->words : "", " ", 0);
        for (char **word = words; *word; word++) {
            g_autofree char *line =
                g_strdup_printf("sonde %s --%s %s", command->name, option->name, *word);
            g_autoptr(GError) error = NULL;
            if (!parses(line, &error))
                fail_msg("%s: %s", line, error->message);
        }
    }
}

static void every_example_parses(void **state)
{
    for (const Command *const *outer = commands; *outer; outer++) {
        for (const Command *command = *outer; command; command = command->subcommand) {
            check_examples(command);
            check_words(command);
        }
    }
}

static void a_wrong_example_would_not(void **state)
{
    assert_false(parses("sudo sonde record -F often ./app", NULL));
    assert_false(parses("sonde diff a.data b.data --frobnicate", NULL));
    assert_false(parses("sonde timechart record -w 4000", NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_parses),
        cmocka_unit_test(a_wrong_example_would_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
