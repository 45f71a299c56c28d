#include "views/text/probes.h"

enum {
    NAME_WIDTH = 20
};

static void print_part(Output *output, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    output_text(output, label);
    output_name(output, text, 0);
}

void probes_print(Output *output, const GArray *summaries)
{
    for (guint i = 0; i < summaries->len; i++) {
        const ProbeSummary *summary = &g_array_index(summaries, ProbeSummary, i);
        output_text(output, "  ");
        output_name(output, summary->name, -NAME_WIDTH);
        print_part(output, " (on ", summary->place);
        print_part(output, " in ", summary->owner);
        print_part(output, " with ", summary->arguments);
        output_text(output, ")\n");
    }
}

void probes_print_added(Output *output, const GArray *summaries, bool is_dry_run)
{
    output_format(output, "%s new event%s:\n", is_dry_run ? "Would add" : "Added",
                  summaries->len > 1 ? "s" : "");
    probes_print(output, summaries);
    if (is_dry_run)
        return;
    print_part(output, "\nYou can now use it in all perf tools, such as:\n\n\tsonde record -e ",
               g_array_index(summaries, ProbeSummary, summaries->len - 1).name);
    output_text(output, " -a sleep 1\n\n");
}
