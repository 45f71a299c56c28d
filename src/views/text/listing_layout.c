#include "views/text/listing_layout.h"

#include "query/amount.h"
#include "views/output.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LANES = 6,
    SHARE_WIDTH = 7,
    AMOUNT_WIDTH = 10,
    NUMBER_WIDTH = 5,
    DEEPEST_INDENT = 8,
};

/* All jumps to one row share an arrow, which runs in one lane. Lane 0 is nearest the code. */
typedef struct {
    uint32_t target;
    uint32_t first;
    uint32_t last;
} Arrow;

typedef struct ArrowCells {
    Arrow own;             /* The one that ends here. Its `last` is 0 if none does. */
    uint32_t lanes[LANES]; /* The target of the arrow in each, plus 1; or 0. */
} ArrowCells;

/* UINT32_MAX unless the row is a jump within the listing. */
static uint32_t target_row(const ListingLayout *layout, uint32_t row)
{
    const ListingRow *jump = listing_layout_row(layout, row);
    if (jump->kind != ROW_INSTRUCTION || !jump->instruction->target)
        return UINT32_MAX;
    return layout->instruction_rows[jump->instruction->target - layout->listing->instructions];
}

static int compare_lengths(const void *left, const void *right)
{
    const Arrow *a = left;
    const Arrow *b = right;
    return (a->last - a->first > b->last - b->first) - (a->last - a->first < b->last - b->first);
}

static void place_arrow(ListingLayout *layout, Arrow arrow)
{
    for (int lane = 0; lane < LANES; lane++) {
        uint32_t row = arrow.first;
        while (row <= arrow.last && !layout->arrows[row].lanes[lane])
            row++;
        if (row <= arrow.last)
            continue;
        for (row = arrow.first; row <= arrow.last; row++)
            layout->arrows[row].lanes[lane] = arrow.target + 1;
        layout->lane_count = MAX(layout->lane_count, lane + 1);
        return;
    }
}

/* Short ones go first, so that inner loops are always drawn. */
static void place_arrows(ListingLayout *layout)
{
    for (uint32_t row = 0; row < layout->rows->len; row++) {
        uint32_t target = target_row(layout, row);
        if (target == UINT32_MAX)
            continue;
        Arrow *arrow = &layout->arrows[target].own;
        *arrow = (Arrow){target, arrow->last ? arrow->first : MIN(row, target), MAX(row, target)};
    }
    g_autoptr(GArray) arrows = g_array_new(FALSE, FALSE, sizeof(Arrow));
    for (uint32_t row = 0; row < layout->rows->len; row++) {
        if (layout->arrows[row].own.first < layout->arrows[row].own.last)
            g_array_append_val(arrows, layout->arrows[row].own);
    }
    g_array_sort(arrows, compare_lengths);
    for (guint i = 0; i < arrows->len; i++)
        place_arrow(layout, g_array_index(arrows, Arrow, i));
}

static uint64_t shown_address(const ListingLayout *layout, const ListingInstruction *instruction)
{
    return layout->style.as_offsets ? instruction->code.offset - instruction->part->offset
                                    : instruction->code.address;
}

ListingLayout *listing_layout_new(const Listing *listing, const ListingStyle *style)
{
    ListingLayout *layout = g_new(ListingLayout, 1);
    *layout = (ListingLayout){listing, *style, listing_rows(listing, style->mode),
                              g_new0(uint32_t, listing->instruction_count + 1)};
    layout->arrows = g_new0(ArrowCells, layout->rows->len + 1);
    layout->address_width = NUMBER_WIDTH;
    for (uint32_t row = 0; row < layout->rows->len; row++) {
        const ListingInstruction *instruction = listing_layout_row(layout, row)->instruction;
        if (listing_layout_row(layout, row)->kind != ROW_INSTRUCTION)
            continue;
        layout->instruction_rows[instruction - listing->instructions] = row;
        int digits = snprintf(NULL, 0, "%" PRIx64, shown_address(layout, instruction));
        layout->address_width = MAX(layout->address_width, digits);
        layout->bytes_width = MAX(layout->bytes_width, 3 * (int)instruction->code.size);
    }
    if (!style->without_arrows)
        place_arrows(layout);
    return layout;
}

void listing_layout_free(ListingLayout *layout)
{
    g_array_unref(layout->rows);
    g_free(layout->instruction_rows);
    g_free(layout->arrows);
    g_free(layout);
}

char *listing_caption(const Listing *listing)
{
    const Routine *routine = listing->routine;
    g_autofree char *title = routine_title(routine);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s (%s)", title, object_short_name(routine->object));
    if (listing->selections->count) {
        const Selection *selection = listing->selections->selections[0];
        const Metric *metric = selection->query.metric;
        g_string_append_printf(text, ": self %s (%.1f%%), total %s (%.1f%%) of %s",
                               amount_text(routine->self[0].period, metric->unit).text,
                               cost_percent(routine->self[0], selection->total),
                               amount_text(routine->total[0].period, metric->unit).text,
                               cost_percent(routine->total[0], selection->total), metric->name);
    }
    return g_string_free(text, FALSE);
}

typedef struct {
    const ListingLayout *layout;
    Brush *brush;
    void *data;
} Painter;

G_GNUC_PRINTF(3, 4) static void paint(const Painter *painter, Tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    painter->brush(painter->data, tone, text);
}

static void paint_cell(const Painter *painter, Tone tone, int width, const char *text)
{
    g_autofree char *shown = printable(text);
    paint(painter, tone, "%*s%s ", MAX(width - (int)printable_width(shown), 0), "", text);
}

static char *measure_heading(const Measures *measures, Measure measure, bool is_total)
{
    g_autofree char *name = measures->count > 1 || measure.per ? measure_name(measure) : NULL;
    return g_strjoin(" ", is_total ? "Total" : "Self", name, NULL);
}

/* `costs` is NULL for a row that has none. Zeros are left out, so that the rest stands out. */
static void paint_measure(const Painter *painter, Measure measure, bool is_total, const Cost *costs,
                          bool is_heading)
{
    const ListingStyle *style = &painter->layout->style;
    const Listing *listing = painter->layout->listing;
    const Selections *selections = listing->selections;
    uint32_t index = selections_index(selections, measure_weight(measure));
    Cost cost = costs ? costs[index] : (Cost){0};
    Cost own = (is_total ? listing->routine->total : listing->routine->self)[index];
    double share =
        cost_percent(cost, style->local_shares ? own : selections->selections[index]->total);
    Tone tone = share >= WARM_PERCENT ? TONE_WARM : TONE_PLAIN;
    tone = share >= HOT_PERCENT ? TONE_HOT : tone;

    g_autofree char *heading = measure_heading(selections->measures, measure, is_total);
    char text[AMOUNT_TEXT_SIZE] = "";
    if (costs && cost.period && measure.per)
        g_snprintf(text, sizeof text, "%.3f",
                   (double)costs[selections_index(selections, measure.metric)].period /
                       (double)cost.period);
    else if (cost.samples)
        g_snprintf(text, sizeof text, "%.2f%%", share);
    paint_cell(painter, tone, MAX(SHARE_WIDTH, (int)strlen(heading)), is_heading ? heading : text);
    AmountText amount =
        cost.samples ? amount_text(cost.period, measure.metric->unit) : (AmountText){0};
    AmountText samples = cost.samples ? amount_text(cost.samples, UNIT_COUNT) : (AmountText){0};
    if (style->with_amounts && !measure.per)
        paint_cell(painter, tone, AMOUNT_WIDTH, is_heading ? "Amount" : amount.text);
    if (style->with_samples && !measure.per)
        paint_cell(painter, tone, AMOUNT_WIDTH, is_heading ? "Samples" : samples.text);
}

static void paint_costs(const Painter *painter, const ListingCosts *costs, bool is_heading)
{
    const Selections *selections = painter->layout->listing->selections;
    for (uint32_t i = 0; selections->count && i < selections->measures->count; i++) {
        Measure measure = selections->measures->items[i];
        paint_measure(painter, measure, false, costs ? costs->self : NULL, is_heading);
        paint_measure(painter, measure, true, costs ? costs->total : NULL, is_heading);
    }
}

typedef enum {
    STROKE_NONE,
    STROKE_DOWN,
    STROKE_ACROSS,
    STROKE_TOP,
    STROKE_BOTTOM,
    STROKE_JOIN,
    STROKE_HEAD,
} Stroke;

static Stroke corner_of(const Arrow *arrow, uint32_t row)
{
    if (row == arrow->first)
        return STROKE_TOP;
    return row == arrow->last ? STROKE_BOTTOM : STROKE_JOIN;
}

static void paint_arrows(const Painter *painter, uint32_t row, uint32_t marked)
{
    static const char *const strokes[][2] = {{" ", " "}, {"|", "│"}, {"-", "─"}, {",", "╭"},
                                             {"`", "╰"}, {"+", "├"}, {">", "→"}};
    const ListingLayout *layout = painter->layout;
    uint32_t target = target_row(layout, row);
    Stroke across = STROKE_NONE;
    Tone across_tone = TONE_FAINT;
    for (int lane = layout->lane_count; lane-- > 0;) {
        uint32_t number = layout->arrows[row].lanes[lane];
        Tone tone = number && number - 1 == marked ? TONE_ACCENT : TONE_FAINT;
        Stroke stroke = number && !across ? STROKE_DOWN : across;
        if (number && (number - 1 == row || number - 1 == target)) {
            stroke = corner_of(&layout->arrows[number - 1].own, row);
            across = STROKE_ACROSS;
            across_tone = MAX(across_tone, tone);
        }
        painter->brush(painter->data, MAX(tone, across_tone),
                       strokes[stroke][layout->style.unicode]);
    }
    Stroke end = layout->arrows[row].own.last ? STROKE_HEAD : across;
    if (layout->lane_count)
        paint(painter, across_tone, "%s ", strokes[end][layout->style.unicode]);
}

static const char *shown_path(const ListingLayout *layout, const ListingLine *line)
{
    const char *slash = line->file && !layout->style.full_paths ? strrchr(line->file, '/') : NULL;
    return slash ? slash + 1 : (line->file ?: "??");
}

static void paint_instruction(const Painter *painter, const ListingInstruction *instruction)
{
    const ListingLayout *layout = painter->layout;
    const Instruction *code = &instruction->code;
    paint(painter, TONE_FAINT, "%*" PRIx64 ":  ", layout->address_width,
          shown_address(layout, instruction));
    for (uint32_t i = 0; layout->style.with_bytes && i < code->size; i++)
        paint(painter, TONE_FAINT, "%02x ", code->bytes[i]);
    if (layout->style.with_bytes)
        paint(painter, TONE_FAINT, "%*s", layout->bytes_width - 3 * (int)code->size + 1, "");
    paint(painter, TONE_PLAIN, "%s%s%s", code->mnemonic, *code->operands ? " " : "",
          code->operands);
    if (instruction->target)
        paint(painter, TONE_FAINT, "  # %" PRIx64, shown_address(layout, instruction->target));
    else if (code->remark)
        paint(painter, TONE_FAINT, "  # %s", code->remark);
    if (instruction->target && instruction->target->part != instruction->part)
        paint(painter, TONE_FAINT, instruction->target > instruction ? ", cold" : ", hot");
    if (layout->style.with_places && instruction->line)
        paint(painter, TONE_SOURCE, "  // %s:%u", shown_path(layout, instruction->line),
              instruction->line->number);
}

static void paint_source(const Painter *painter, const ListingRow *row)
{
    const ListingLayout *layout = painter->layout;
    const ListingLine *line = row->line;
    int indent = line ? 2 * (int)MIN(line->depth, DEEPEST_INDENT) : 0;
    const char *text = line && line->text ? source_text_line(line->text, row->number) : NULL;
    if (row->kind == ROW_GAP || !line) {
        paint(painter, TONE_FAINT, "%*s", indent + NUMBER_WIDTH, "...");
    } else if (row->kind == ROW_HEADING) {
        paint(painter, TONE_ACCENT, "%*s%s", indent, "", shown_path(layout, line));
        paint(painter, TONE_FAINT, ", %s%s", line->caller ? "inlined " : "in ", line->function);
    } else {
        paint(painter, TONE_FAINT, "%*u  ", indent + NUMBER_WIDTH, row->number);
        if (text)
            paint(painter, row->kind == ROW_CONTEXT ? TONE_FAINT : TONE_SOURCE, "%s", text);
        else
            paint(painter, TONE_FAINT, "(%s:%u)", shown_path(layout, line), row->number);
    }
}

void listing_paint_heading(const ListingLayout *layout, Brush *brush, void *data)
{
    static const char *const words[] = {[LISTING_BOTH] = "Source and assembly",
                                        [LISTING_ASSEMBLY] = "Assembly",
                                        [LISTING_SOURCE] = "Source"};
    Painter painter = {layout, brush, data};
    paint_costs(&painter, NULL, true);
    paint(&painter, TONE_PLAIN, " %s",
          words[layout->listing->lines->len ? layout->style.mode : LISTING_ASSEMBLY]);
}

void listing_paint_row(const ListingLayout *layout, uint32_t row, uint32_t marked, Brush *brush,
                       void *data)
{
    Painter painter = {layout, brush, data};
    const ListingRow *shown = listing_layout_row(layout, row);
    paint_costs(&painter, listing_row_costs(shown), false);
    brush(data, TONE_PLAIN, " ");
    paint_arrows(&painter, row, marked);
    if (shown->kind == ROW_INSTRUCTION)
        paint_instruction(&painter, shown->instruction);
    else if (shown->kind == ROW_PART)
        paint(&painter, TONE_ACCENT, "%s.cold:", layout->listing->routine->name);
    else
        paint_source(&painter, shown);
}
