#include "views/text/tasks.h"

#include "views/text/shorten.h"

#include <inttypes.h>
#include <math.h>

#define PLAIN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_"

enum {
    FIGURES_WIDTH = 54,
    /* Deeper rows give their depth as a number, so that output stays linear. */
    DEEPEST_INDENT = 24,
    NARROWEST_COMMAND = 24,
    /* A program that sets its own title fills the rest of its arguments with zeros. */
    TITLE_PADDING = 5,
};

static void append_words(GString *text, const StoredProgram *program)
{
    size_t used = program->size;
    while (used > 0 && !program->words[used - 1])
        used--;
    bool padded = program->size - used >= TITLE_PADDING;
    size_t size = padded ? used : program->size;
    for (size_t at = 0; at < size;) {
        g_autofree char *word =
            g_strndup(program->words + at, strnlen(program->words + at, size - at));
        bool is_plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];
        g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
        g_string_append_printf(text, "%s%s", at ? " " : "", is_plain ? word : quoted);
        at += strlen(word) + 1;
    }
    if (program->cut && !padded)
        g_string_append(text, " (cut)");
}

static const char *name_of(const LineageNode *node)
{
    return node->name ? node->name : node->pid == 0 ? "swapper" : "unknown";
}

static void print_command(Output *output, const LineageNode *node, size_t width)
{
    g_autoptr(GString) text = g_string_new(node->origin == ORIGIN_EXEC   ? "(exec) "
                                           : node->origin == ORIGIN_FORK ? "(fork) "
                                                                         : "");
    if (node->program)
        append_words(text, node->program);
    else
        g_string_append_printf(text, "[%s]", name_of(node));
    g_autofree char *shown = width ? shorten_text(text->str, width) : printable(text->str);
    output_format(output, "%s\n", shown);
}

static void print_seconds(Output *output, const char *mark, uint64_t from, uint64_t to)
{
    char text[32] = "-";
    if (from && from <= to)
        g_snprintf(text, sizeof text, "%s%.3f", mark, (double)(to - from) / 1e9);
    output_format(output, " %9s", text);
}

static void print_row(Output *output, const Lineage *lineage, const LineageNode *node, size_t width)
{
    output_format(output, "%7.2f%% %6.2f%%", cost_percent(node->total, lineage->total),
                  cost_percent(node->self, lineage->total));
    print_seconds(output, "", lineage->first_time, node->start);
    print_seconds(output, node->start && node->ended ? "" : ">",
                  node->start ? node->start : lineage->first_time,
                  node->ended ? node->end : lineage->last_time);
    output_format(output, " %7u %7d  ", node->threads, node->pid);

    size_t indent = 2 * (size_t)MIN(node->depth, DEEPEST_INDENT);
    output_repeat(output, ' ', indent);
    char depth[24] = "";
    if (node->depth > DEEPEST_INDENT)
        g_snprintf(depth, sizeof depth, "(depth %u) ", node->depth);
    output_text(output, depth);
    size_t used = FIGURES_WIDTH + indent + strlen(depth);
    print_command(output, node, width ? MAX(width, used + NARROWEST_COMMAND) - used : 0);
}

static void print_heading(Output *output, const Lineage *lineage)
{
    uint32_t processes = 0;
    uint32_t programs = 0;
    uint32_t known = 0;
    for (guint i = 0; i < lineage->nodes->len; i++) {
        const LineageNode *node = lineage->nodes->pdata[i];
        processes += node->origin != ORIGIN_EXEC;
        programs += node->origin != ORIGIN_FORK;
        known += node->program != NULL;
    }
    output_format(output, "# Processes: %u\n# Command lines: %u of %u%s\n", processes, known,
                  programs, known < programs ? "; the others show as [name]" : "");
    if (lineage->event) {
        output_format(output, "# Samples: %" PRIu64 " of ", lineage->total.samples);
        output_name(output, lineage->event->name, 0);
        output_text(output, "\n");
    }
    output_text(output, "#\n#  Total    Self   Start/s    Took/s Threads     PID  Command\n");
}

void tasks_print(Output *output, const Lineage *lineage, const TasksLayout *layout)
{
    if (!layout->quiet)
        print_heading(output, lineage);
    uint32_t hidden = 0;
    for (guint i = 0; i < lineage->nodes->len; i++) {
        const LineageNode *node = lineage->nodes->pdata[i];
        if (cost_percent(node->total, lineage->total) < layout->percent_limit)
            hidden++;
        else
            print_row(output, lineage, node, layout->width);
    }
    if (hidden && !layout->quiet)
        output_format(output, "#\n# Rows below %g%%, not shown: %u\n", layout->percent_limit,
                      hidden);
}

static void add_row(Sheet *sheet, const Lineage *lineage, const LineageNode *node)
{
    g_autoptr(GString) command = g_string_new(NULL);
    if (node->program)
        append_words(command, node->program);
    sheet_begin_row(sheet, node->depth);
    sheet_add_integer(sheet, node->depth);
    sheet_add_real(sheet, cost_percent(node->total, lineage->total));
    sheet_add_real(sheet, cost_percent(node->self, lineage->total));
    sheet_add_real(sheet, node->start ? (double)(node->start - lineage->first_time) / 1e9 : NAN);
    sheet_add_real(sheet, node->ended ? (double)(node->end - lineage->first_time) / 1e9 : NAN);
    sheet_add_integer(sheet, node->threads);
    sheet_add_integer(sheet, node->pid);
    sheet_add_text(sheet, node->name);
    sheet_add_text(sheet, node->program ? command->str : NULL);
}

Sheet *tasks_sheet(const Lineage *lineage, double percent_limit)
{
    static const SheetColumn columns[] = {
        {"depth", .kind = CELLS_INTEGER},
        {"total_percent", .kind = CELLS_PERCENT},
        {"self_percent", .kind = CELLS_PERCENT},
        {"start", .kind = CELLS_REAL},
        {"end", .kind = CELLS_REAL},
        {"threads", .kind = CELLS_INTEGER},
        {"pid", .kind = CELLS_INTEGER},
        {"comm"},
        {"command"},
    };
    Sheet *sheet = sheet_new_with_columns("tasks", columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < lineage->nodes->len; i++) {
        const LineageNode *node = lineage->nodes->pdata[i];
        if (cost_percent(node->total, lineage->total) >= percent_limit)
            add_row(sheet, lineage, node);
    }
    return sheet;
}
