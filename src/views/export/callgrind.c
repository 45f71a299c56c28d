/* Callgrind's format, version 1: for each function, the cost of its lines and of its calls. */
#include "views/export/formats.h"
#include "views/export/notation.h"

#include <stdlib.h>

#define NO_CALLEE UINT32_MAX

typedef struct {
    uint32_t function;
    uint32_t line;
    uint32_t callee; /* NO_CALLEE for the line's own cost. */
} Position;

typedef struct {
    Position position;
    uint64_t samples;
    uint64_t *amounts; /* By metric. */
} Item;

static uint64_t hash_position(Position position)
{
    return hash_pair((uint64_t)position.function << 32 | position.callee, position.line);
}

static int compare_positions(const void *left, const void *right)
{
    const Position *a = left;
    const Position *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->callee < b->callee) - (a->callee > b->callee);
}

#define SAME_POSITION(a, b) (compare_positions(&(a), &(b)) == 0)
TABLE_DEFINE(ItemTable, item_table, Position, Item, hash_position, SAME_POSITION)

typedef struct {
    const Journal *journal;
    Output *output;
    ItemTable items;
    GHashTable *objects; /* These two give a name's number, once it has been written. */
    GHashTable *files;
    bool *is_named; /* By function. */
    Arena arena;
} Printer;

/* Whether each node is a function's call from within itself, however indirect. */
static bool *find_recursion(const Journal *journal)
{
    bool *recurs = g_new0(bool, journal->nodes->len + 1);
    g_autofree NodeId *order = journal_depth_first(journal);
    g_autofree uint32_t *active = g_new0(uint32_t, journal->functions->len + 1);
    NodeId current = NO_NODE;
    for (uint32_t i = 0; i < journal->nodes->len; i++) {
        const StackNode *node = journal_node(journal, order[i]);
        for (; current != node->parent; current = journal_node(journal, current)->parent)
            active[journal_node(journal, current)->function]--;
        recurs[order[i]] = active[node->function]++ > 0;
        current = order[i];
    }
    return recurs;
}

/* One beyond the journal's functions stands for a caller of all roots. Without it, a root that is
 * also a callee would have only those calls for its total. */
static const JournalFunction *function_at(const Journal *journal, uint32_t index)
{
    static const JournalFunction all = {.label = "[all]", .object = NO_OBJECT};
    return index < journal->functions->len ? journal_function(journal, index) : &all;
}

static Position position_of(const Journal *journal, NodeId id, uint32_t callee)
{
    if (id == NO_NODE)
        return (Position){journal->functions->len, 0, callee};
    const StackNode *node = journal_node(journal, id);
    const Place *place = &journal->catalog->places[node->place];
    /* Readers would take a function's lines in another file for another function. */
    bool is_home = g_strcmp0(place->file, journal_function(journal, node->function)->file) == 0;
    return (Position){node->function, is_home ? place->line : 0, callee};
}

static Item *item_at(Printer *printer, NodeId id, uint32_t callee)
{
    const Journal *journal = printer->journal;
    Position position = position_of(journal, id, callee);
    bool added;
    Item *item = &item_table_insert(&printer->items, position, &added)->value;
    if (added)
        *item = (Item){position, 0, arena_new(&printer->arena, uint64_t, journal->metrics->len)};
    return item;
}

/* Readers add up the calls to a function for its total, so a recursive call costs nothing. */
static void add_metric(Printer *printer, uint32_t metric, const bool *recurs)
{
    const Journal *journal = printer->journal;
    g_autofree Cost *own = journal_costs(journal, metric, false);
    g_autofree Cost *totals = journal_costs(journal, metric, true);
    for (NodeId id = 0; id < journal->nodes->len; id++) {
        const StackNode *node = journal_node(journal, id);
        if (own[id].samples)
            item_at(printer, id, NO_CALLEE)->amounts[metric] += own[id].period;
        if (!totals[id].samples)
            continue;
        Item *call = item_at(printer, node->parent, node->function);
        call->samples += metric == 0 ? totals[id].samples : 0;
        call->amounts[metric] += recurs[id] ? 0 : totals[id].period;
    }
}

/* Every name follows a number, so that none can be mistaken for one. */
static void print_name(Output *output, const char *key, uint32_t number, const char *new_name)
{
    output_format(output, "%s=(%u)%s", key, number, new_name ? " " : "");
    if (new_name)
        output_name(output, new_name[strspn(new_name, " ")] ? new_name : "???", 0);
    output_text(output, "\n");
}

static void print_path(Output *output, const char *key, GHashTable *numbers, const char *path)
{
    path = path ? path : "???";
    bool is_new = !g_hash_table_contains(numbers, path);
    if (is_new)
        g_hash_table_insert(numbers, (char *)path,
                            GUINT_TO_POINTER(g_hash_table_size(numbers) + 1));
    print_name(output, key, GPOINTER_TO_UINT(g_hash_table_lookup(numbers, path)),
               is_new ? path : NULL);
}

static void print_function(Printer *printer, uint32_t index, const JournalFunction *caller)
{
    const JournalFunction *function = function_at(printer->journal, index);
    const Object *object = function->object == NO_OBJECT ? NULL : function->function->object;
    print_path(printer->output, caller ? "cob" : "ob", printer->objects,
               object ? object_key(object)->path : NULL);
    /* callgrind_annotate shortens a caller's path but not a callee's, and then takes them for two
     * files. So it is given only where it differs. */
    if (!caller || g_strcmp0(caller->file, function->file) != 0)
        print_path(printer->output, caller ? "cfi" : "fl", printer->files, function->file);
    print_name(printer->output, caller ? "cfn" : "fn", index + 1,
               printer->is_named[index] ? NULL : function->label);
    printer->is_named[index] = true;
}

static void print_amounts(const Printer *printer, const uint64_t *amounts)
{
    for (uint32_t i = 0; i < MAX(printer->journal->metrics->len, 1); i++) {
        output_text(printer->output, " ");
        output_decimal(printer->output, amounts[i], 0);
    }
    output_text(printer->output, "\n");
}

/* An event's name is one word that begins with a letter, and no two are the same. */
static char *event_word(const char *name, GPtrArray *taken)
{
    g_autofree char *word = g_strconcat(g_ascii_isalpha(*name) ? "" : "e", name, NULL);
    g_strcanon(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    char *unique = g_strdup(word);
    for (unsigned i = 2; g_ptr_array_find_with_equal_func(taken, unique, g_str_equal, NULL); i++) {
        g_free(unique);
        unique = g_strdup_printf("%s_%u", word, i);
    }
    g_ptr_array_add(taken, unique);
    return unique;
}

static void print_header(const Printer *printer)
{
    const Journal *journal = printer->journal;
    Output *output = printer->output;
    output_text(output, "# callgrind format\nversion: 1\ncreator: sonde " SONDE_VERSION "\ncmd: ");
    output_name(output, profile_title(journal->catalog->profile), 0);
    output_text(output, "\npositions: line\n");
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (uint32_t i = 0; i < journal->metrics->len; i++) {
        const Metric *metric = journal_metric(journal, i);
        output_format(output, "event: %s : ", event_word(metric->name, words));
        output_name(output, metric->name, 0);
        output_format(output, " (%s)\n", unit_name(metric->unit));
    }
    output_text(output, words->len ? "events:" : "events: samples");
    for (uint32_t i = 0; i < words->len; i++)
        output_format(output, " %s", (const char *)words->pdata[i]);
    output_text(output, "\nsummary:");
    print_amounts(printer, journal->totals);
}

static void print_items(Printer *printer)
{
    Item *items = arena_new(&printer->arena, Item, printer->items.count + 1);
    size_t count = 0;
    TABLE_FOREACH(slot, &printer->items)
        items[count++] = slot->value;
    qsort(items, count, sizeof *items, compare_positions);
    for (const Item *item = items; item < items + count; item++) {
        if (item == items || item->position.function != item[-1].position.function) {
            output_text(printer->output, "\n");
            print_function(printer, item->position.function, NULL);
        }
        if (item->position.callee != NO_CALLEE) {
            print_function(printer, item->position.callee,
                           function_at(printer->journal, item->position.function));
            output_format(printer->output, "calls=%" G_GUINT64_FORMAT " 0\n",
                          MAX(item->samples, 1));
        }
        output_decimal(printer->output, item->position.line, 0);
        print_amounts(printer, item->amounts);
    }
}

void callgrind_print(const Journal *journal, Output *output)
{
    g_autoptr(GHashTable) objects = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree bool *is_named = g_new0(bool, journal->functions->len + 1);
    g_autofree bool *recurs = find_recursion(journal);
    Printer printer = {journal, output, .objects = objects, files, is_named};
    for (uint32_t i = 0; i < journal->metrics->len; i++)
        add_metric(&printer, i, recurs);
    print_header(&printer);
    print_items(&printer);
    item_table_clear(&printer.items);
    arena_clear(&printer.arena);
}
