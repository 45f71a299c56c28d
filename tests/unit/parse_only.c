/* usage: parse_only COMMAND [ARGUMENT]...
 * Says whether sonde's parser takes that command line. It never runs the command. */
#include "cli/commands.h"
#include "cli/options.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    char **arguments = argv + 1;
    const Command *command = argc > 1 ? commands_take(&arguments) : NULL;
    g_autoptr(GError) error = NULL;
    if (command && options_preview(command, arguments, &(Parsed){0}, &error))
        return EXIT_SUCCESS;
    g_printerr("%s\n", error ? error->message : "no such command");
    return EXIT_FAILURE;
}
