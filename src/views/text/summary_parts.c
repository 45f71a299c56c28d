#include "views/text/summary_parts.h"

#include "views/text/shorten.h"

void summary_set_style(const Summary *summary, const char *style)
{
    if (summary->colour)
        output_text(summary->output, style);
}

void summary_print_styled(const Summary *summary, const char *style, const char *text, int width)
{
    summary_set_style(summary, style);
    output_name(summary->output, text, width);
    summary_set_style(summary, SUMMARY_PLAIN);
}

void summary_print_item(const Summary *summary, const char *style, const char *label,
                        const char *text)
{
    summary_print_styled(summary, style, label, -SUMMARY_LABEL_WIDTH);
    size_t room = summary->width - SUMMARY_LABEL_WIDTH;
    size_t used = 0;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        g_autofree char *shown = shorten_text(*word, room);
        if (used && used + 1 + printable_width(shown) > room) {
            output_format(summary->output, "\n%*s", SUMMARY_LABEL_WIDTH, "");
            used = 0;
        }
        output_format(summary->output, "%s%s", used ? " " : "", shown);
        used += (used > 0) + printable_width(shown);
    }
    output_text(summary->output, "\n");
}
