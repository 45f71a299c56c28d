#include "views/export/folded.h"

#include "query/journal.h"

#include <stdlib.h>

/* A stack as the ranks of its labels, root first, so that comparing ranks sorts the text. */
typedef struct {
    const uint32_t *ranks;
    uint32_t depth;
} Folded;

typedef struct {
    Folded path;
    uint64_t value;
} Line;

typedef struct {
    char *text;
    PlaceId place;
} Label;

static uint64_t hash_path(Folded path)
{
    return hash_bytes(path.ranks, path.depth * sizeof *path.ranks);
}

static bool same_path(Folded a, Folded b)
{
    return a.depth == b.depth && memcmp(a.ranks, b.ranks, a.depth * sizeof *a.ranks) == 0;
}

TABLE_DEFINE(PathValues, path_values, Folded, uint64_t, hash_path, same_path)

static char *label_text(const Function *function, Arena *arena)
{
    g_autofree char *name = function_label(function);
    g_autofree char *text = printable(name);
    return arena_string(arena, g_strdelimit(text, ";", ':'));
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp(((const Label *)left)->text, ((const Label *)right)->text);
}

/* Gives the labels by rank, and fills in each place's rank. Equal text has one rank. */
static const Label *rank_labels(const Catalog *catalog, uint32_t *ranks, Arena *arena)
{
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    Label *labels = arena_new(arena, Label, catalog->place_count);
    for (PlaceId id = 0; id < catalog->place_count; id++) {
        const Function *function = catalog->places[id].function;
        if (!g_hash_table_contains(texts, function))
            g_hash_table_insert(texts, (Function *)function, label_text(function, arena));
        labels[id] = (Label){g_hash_table_lookup(texts, function), id};
    }
    qsort(labels, catalog->place_count, sizeof *labels, compare_labels);
    for (uint32_t i = 0; i < catalog->place_count; i++) {
        bool repeats = i > 0 && compare_labels(&labels[i - 1], &labels[i]) == 0;
        ranks[labels[i].place] = repeats ? ranks[labels[i - 1].place] : i;
    }
    return labels;
}

static void fold_paths(const Selection *selection, bool counts_samples, const uint32_t *ranks,
                       PathValues *paths, Arena *arena)
{
    for (const Path *path = selection->paths; path < selection->paths + selection->path_count;
         path++) {
        uint64_t value = counts_samples ? path->cost.samples : path->cost.period;
        if (value == 0)
            continue;
        uint32_t *folded = arena_new(arena, uint32_t, path->length);
        for (uint32_t i = 0; i < path->length; i++)
            folded[i] = ranks[path->places[i]];
        path_values_insert(paths, (Folded){folded, path->length}, NULL)->value += value;
    }
}

static int compare_lines(const void *left, const void *right)
{
    Folded a = ((const Line *)left)->path;
    Folded b = ((const Line *)right)->path;
    for (uint32_t i = 0; i < a.depth && i < b.depth; i++) {
        if (a.ranks[i] != b.ranks[i])
            return a.ranks[i] < b.ranks[i] ? -1 : 1;
    }
    return (a.depth > b.depth) - (a.depth < b.depth);
}

void folded_print(const Catalog *catalog, const Metric *metric, const Lens *lens,
                  bool counts_samples, Output *output)
{
    g_autoptr(Selection) selection =
        selection_new(catalog, &(Query){metric, .order = PATH_FROM_ROOT, *lens});
    g_auto(Arena) arena = {0};
    uint32_t *ranks = arena_new(&arena, uint32_t, catalog->place_count);
    const Label *labels = rank_labels(catalog, ranks, &arena);
    g_auto(PathValues) paths = {0};
    fold_paths(selection, counts_samples, ranks, &paths, &arena);

    Line *lines = arena_new(&arena, Line, paths.count);
    size_t count = 0;
    TABLE_FOREACH(slot, &paths)
        lines[count++] = (Line){slot->key, slot->value};
    qsort(lines, count, sizeof *lines, compare_lines);

    for (const Line *line = lines; line < lines + count; line++) {
        for (uint32_t i = 0; i < line->path.depth; i++) {
            output_text(output, labels[line->path.ranks[i]].text);
            output_text(output, i + 1 < line->path.depth ? ";" : " ");
        }
        output_format(output, "%" G_GUINT64_FORMAT "\n", line->value);
    }
}
