#include "views/text/listing.h"

typedef struct {
    GString *line;
    bool colour;
} Text;

static void append(void *data, Tone tone, const char *piece)
{
    static const char *const codes[] = {[TONE_FAINT] = "2",
                                        [TONE_SOURCE] = "1",
                                        [TONE_ACCENT] = "36",
                                        [TONE_WARM] = "32",
                                        [TONE_HOT] = "31"};
    Text *text = data;
    g_autofree char *shown = printable(piece);
    if (text->colour && codes[tone])
        g_string_append_printf(text->line, "\033[%sm%s\033[m", codes[tone], shown);
    else
        g_string_append(text->line, shown);
}

static void end_line(Output *output, Text *text)
{
    output_format(output, "%s\n", g_strchomp(text->line->str));
    g_string_truncate(text->line, 0);
}

void listing_print(Output *output, const Listing *listing, const ListingStyle *style, bool colour)
{
    g_autoptr(GString) line = g_string_new(NULL);
    Text text = {line, colour};
    g_autofree char *caption = listing_caption(listing);
    append(&text, TONE_SOURCE, caption);
    end_line(output, &text);
    for (guint i = 0; i < listing->notices->len; i++) {
        append(&text, TONE_PLAIN, "Note: ");
        append(&text, TONE_PLAIN, listing->notices->pdata[i]);
        end_line(output, &text);
    }
    end_line(output, &text);
    g_autoptr(ListingLayout) layout = listing_layout_new(listing, style);
    listing_paint_heading(layout, append, &text);
    end_line(output, &text);
    for (uint32_t row = 0; row < layout->rows->len && !output->failure; row++) {
        listing_paint_row(layout, row, UINT32_MAX, append, &text);
        end_line(output, &text);
    }
}
