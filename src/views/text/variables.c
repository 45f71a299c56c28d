#include "views/text/variables.h"

static void print_site(Output *output, const VisibleSite *site)
{
    output_text(output, "\t@<");
    output_name(output, site->place, 0);
    output_text(output, ">\n");
    for (size_t i = 0; i < site->variables->len; i++) {
        const VisibleVariable *variable = &g_array_index(site->variables, VisibleVariable, i);
        output_text(output, "\t\t");
        output_name(output, variable->type, 0);
        output_text(output, "\t");
        output_name(output, variable->name, 0);
        output_text(output, "\n");
    }
    if (!site->variables->len)
        output_text(output, "\t\t(No matched variables)\n");
}

void variables_print(Output *output, const char *place, const GArray *sites)
{
    output_text(output, "Available variables at ");
    output_name(output, place, 0);
    output_text(output, "\n");
    for (size_t i = 0; i < sites->len; i++)
        print_site(output, &g_array_index(sites, VisibleSite, i));
}
