#include "views/export/lane.h"

#include "query/amount.h"
#include "views/export/notation.h"

enum {
    PADDING = 3,
    FEWEST_COLUMNS = 4,
    TOOLTIP_COLUMNS = 200,
};

#define COLUMN_WIDTH 6.1 /* Of the usual monospaced fonts, at 10px. */
#define THINNEST 0.3
#define INSTANT_WIDTH 0.9

const StyleLook style_looks[STYLE_COUNT] = {
    [SPELL_RUNNING] = {"#6aa6e8", "running"},
    [SPELL_RUNNABLE] = {"#f5c04a", "waiting for a CPU"},
    [SPELL_WAITING] = {"#e9ebee", "asleep"},
    [SPELL_BLOCKED] = {"#e8756a", "blocked, as on a disk"},
    [STYLE_MARK] = {"#bfa5e6", "mark"},
    [STYLE_HIGHLIGHT] = {"#ff6ec7", "highlighted"},
};

void lane_flush(Lane *lane, const Axis *axis)
{
    double width = lane->gathered_to - lane->gathered_from;
    double bottom = lane->top + lane->height;
    for (Style style = 0; style < STYLE_COUNT; style++) {
        if (lane->gathered[style] <= 0)
            continue;
        double height = lane->height * MIN(1, lane->gathered[style] / MAX(width, G_MINDOUBLE));
        height = MIN(height, bottom - lane->top);
        bottom -= height;
        output_format(axis->output,
                      "<rect x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\" fill=\"%s\"/>\n",
                      lane->gathered_from, bottom, MAX(width, THINNEST), height,
                      style_looks[style].colour);
    }
    *lane = (Lane){lane->top, lane->height};
}

static void draw_whole(const Lane *lane, const Axis *axis, const Span *span, double x, double width)
{
    Output *output = axis->output;
    output_format(output, "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"%s\"%s>",
                  x, lane->top, width, lane->height, style_looks[span->style].colour,
                  span->label ? " class=\"named\"" : "");
    output_text(output, "<title>");
    output_xml_text(output, span->label ? span->label : style_looks[span->style].meaning,
                    TOOLTIP_COLUMNS);
    output_format(output, ": %s", amount_text(span->end - span->start, UNIT_NANOSECONDS).text);
    if (span->detail && *span->detail) {
        output_text(output, ", ");
        output_xml_text(output, span->detail, TOOLTIP_COLUMNS);
    }
    output_text(output, "</title></rect>\n");
    double columns = (width - 2 * PADDING) / COLUMN_WIDTH;
    if (!span->label || columns < FEWEST_COLUMNS)
        return;
    output_format(output, "<text class=\"inside\" x=\"%.2f\" y=\"%d\">", x + PADDING,
                  lane->top + lane->height / 2 + PADDING + 1);
    output_xml_text(output, span->label, (size_t)columns);
    output_text(output, "</text>\n");
}

void lane_draw(Lane *lane, const Axis *axis, const Span *span)
{
    if (!lane->height)
        return;
    double from = axis_x(axis, span->start);
    double to = MAX(axis_x(axis, span->end), span->start == span->end ? from + INSTANT_WIDTH : 0);
    bool is_wide = to - from >= 1;
    if (lane->gathered_to && (is_wide || from - lane->gathered_from >= 1))
        lane_flush(lane, axis);
    if (is_wide) {
        draw_whole(lane, axis, span, from, to - from);
        return;
    }
    if (!lane->gathered_to)
        lane->gathered_from = from;
    lane->gathered_to = MAX(lane->gathered_to, to);
    lane->gathered[span->style] += to - from;
}
