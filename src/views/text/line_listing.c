#include "views/text/line_listing.h"

enum {
    NUMBER_WIDTH = 7
};

static void print_listing(Output *output, const LineListing *listing)
{
    output_text(output, "<");
    if (listing->function) {
        output_name(output, listing->function, 0);
        output_text(output, "@");
    }
    output_name(output, listing->path, 0);
    output_format(output, ":%u>\n", listing->first - listing->origin);
    for (uint64_t line = listing->first; line <= listing->last; line++) {
        const char *text = source_text_line(listing->text, (uint32_t)line);
        if (g_hash_table_contains(listing->marked, GUINT_TO_POINTER(line)))
            output_number(output, (int64_t)line - listing->origin, NUMBER_WIDTH, ' ');
        else if (text)
            output_repeat(output, ' ', NUMBER_WIDTH);
        else
            continue;
        output_text(output, "  ");
        output_name(output, text ? text : "", 0);
        output_text(output, "\n");
    }
}

void line_listings_print(Output *output, const GArray *listings)
{
    for (guint i = 0; i < listings->len; i++) {
        output_text(output, i ? "\n" : "");
        print_listing(output, &g_array_index(listings, LineListing, i));
    }
}
