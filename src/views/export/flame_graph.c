/* A flame graph in SVG. It has no script, so that it shows wherever a picture may. The roots are
 * at the top, where a viewer opens it. */
#include "query/amount.h"
#include "views/export/formats.h"
#include "views/export/notation.h"

enum {
    WIDTH = 1200,
    MARGIN = 10,
    INNER_WIDTH = WIDTH - 2 * MARGIN,
    HEADING_HEIGHT = 56,
    ROW_HEIGHT = 17,
    BASELINE = 12,
    PADDING = 3,
    TITLE_COLUMNS = 120,
    FEWEST_COLUMNS = 3,
};

#define COLUMN_WIDTH 7.25 /* Of the usual monospaced fonts, at 12px. */
#define NARROWEST 0.1

typedef struct {
    Output *output;
    Unit unit;
    uint64_t total;
    uint32_t rows;
} Canvas;

typedef struct {
    const char *label;
    const JournalFunction *function; /* NULL for the box of all samples. */
    uint32_t row;
    uint64_t start;
    uint64_t amount;
} Box;

/* The hue tells the kind of code, and within user code the object. Inlined calls are paler. */
static uint32_t colour_of(const JournalFunction *known)
{
    static const uint32_t warm[] = {0xf6a45c, 0xf5cf5e, 0xf28f7c, 0xdcb98f, 0xeea0b4, 0xd9cf7a};
    enum {
        GREY = 0xc9ccd1,
        BLUE = 0x86b6e8,
        GREEN = 0x8fce8b,
        SHADE = 0x030405,
        SHADES = 4
    };
    const Function *function = known ? known->function : NULL;
    CodeKind kind = function ? code_kind(function) : CODE_UNKNOWN;
    if (kind == CODE_UNKNOWN)
        return GREY;
    uint32_t colour = kind == CODE_KERNEL ? BLUE : GREEN;
    if (kind == CODE_USER)
        colour = warm[known->object % G_N_ELEMENTS(warm)];
    colour -= SHADE * (uint32_t)(hash_string(function->name) % SHADES);
    return function->inlined ? ((colour & 0xfefefe) >> 1) + 0x808080 : colour;
}

static double width_of(const Canvas *canvas, uint64_t amount)
{
    return INNER_WIDTH * (double)amount / (double)MAX(canvas->total, 1);
}

static void print_box(const Canvas *canvas, Box box)
{
    Output *output = canvas->output;
    double x = MARGIN + width_of(canvas, box.start);
    double width = width_of(canvas, box.amount);
    uint32_t y = HEADING_HEIGHT + box.row * ROW_HEIGHT;
    output_format(output, "<g data-amount=\"%" G_GUINT64_FORMAT "\"><title>", box.amount);
    output_xml_text(output, box.label, SIZE_MAX);
    output_format(output, "%s\n%s, %.2f%%</title>",
                  box.function && box.function->function->inlined ? INLINED_MARK : "",
                  amount_text(box.amount, canvas->unit).text, 100 * width / INNER_WIDTH);
    output_format(
        output, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
        x, y, MAX(width - 0.5, width / 2), ROW_HEIGHT - 1, colour_of(box.function));
    double columns = (width - 2 * PADDING) / COLUMN_WIDTH;
    if (columns >= FEWEST_COLUMNS) {
        output_format(output, "<text x=\"%.2f\" y=\"%u\">", x + PADDING, y + BASELINE);
        output_xml_text(output, box.label, (size_t)columns);
        output_text(output, "</text>");
    }
    output_text(output, "</g>\n");
}

static void print_heading(const Canvas *canvas, const Journal *journal)
{
    Output *output = canvas->output;
    uint32_t height = HEADING_HEIGHT + canvas->rows * ROW_HEIGHT + MARGIN;
    output_format(output,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" font-family=\"DejaVu Sans Mono, Menlo, monospace\" "
                  "font-size=\"12\" fill=\"#1c1e21\">\n"
                  "<style>g:hover rect { stroke: #1c1e21 }</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"24\" font-size=\"16\" font-weight=\"bold\">",
                  WIDTH, height, WIDTH, height, MARGIN);
    output_xml_text(output, profile_title(journal->catalog->profile), TITLE_COLUMNS);
    output_format(output, "</text>\n<text x=\"%d\" y=\"43\" fill=\"#5c6169\">", MARGIN);
    if (canvas->total) {
        output_xml_text(output, journal_metric(journal, 0)->name, TITLE_COLUMNS / 2);
        output_format(output,
                      ": %s. The kernel is blue, generated code green and inlined calls pale.",
                      amount_text(canvas->total, canvas->unit).text);
    } else {
        output_text(output, "There are no samples to show.");
    }
    output_text(output, "</text>\n");
}

void flame_graph_print(const Journal *journal, Output *output)
{
    uint32_t count = journal->nodes->len;
    Canvas canvas = {output, count ? journal_metric(journal, 0)->unit : UNIT_COUNT,
                     journal->totals[0], 1};
    g_autofree Cost *costs = journal_costs(journal, 0, true);
    for (NodeId id = 0; id < count; id++) {
        if (width_of(&canvas, costs[id].period) >= NARROWEST)
            canvas.rows = MAX(canvas.rows, journal_node(journal, id)->depth + 2);
    }
    print_heading(&canvas, journal);
    if (canvas.total)
        print_box(&canvas, (Box){"all", .amount = canvas.total});

    g_autofree NodeId *order = journal_depth_first(journal);
    /* By depth: where the next box begins. */
    g_autofree uint64_t *starts = g_new0(uint64_t, canvas.rows + 1);
    for (uint32_t i = 0; i < count; i++) {
        const StackNode *node = journal_node(journal, order[i]);
        if (node->depth + 1 >= canvas.rows)
            continue;
        const JournalFunction *function = journal_function(journal, node->function);
        Box box = {function->label, function, node->depth + 1, starts[node->depth],
                   costs[order[i]].period};
        starts[node->depth + 1] = box.start;
        starts[node->depth] += box.amount;
        if (width_of(&canvas, box.amount) >= NARROWEST)
            print_box(&canvas, box);
    }
    output_text(output, "</svg>\n");
}
