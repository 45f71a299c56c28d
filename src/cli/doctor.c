#include "cli/command.h"
#include "views/text/checkup.h"

#include <stdlib.h>
#include <unistd.h>

static int run(void *settings, const Invocation *invocation, GError **error)
{
    g_auto(Checkup) checkup = {0};
    if (!checkup_run(&checkup, error))
        return EXIT_FAILURE;
    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    checkup_print(&output, &checkup);
    return output_flush(&output, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command doctor_command = {
    .name = "doctor",
    .summary = "Say what may be profiled here, and how to lift each restriction",
    .examples = "sonde doctor\n"
                "sudo sonde doctor\n",
    .run = run,
};
