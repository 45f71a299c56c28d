#include "views/export/folded.h"

#include "perfdata/attr.h"

#include <stdlib.h>

/* A stack as the ranks of its labels, root first, so that comparing ranks sorts the text. */
typedef struct {
    const uint32_t *ranks;
    uint32_t depth;
} Path;

typedef struct {
    Path path;
    uint64_t value;
} Line;

typedef struct {
    char *text;
    FunctionId function;
} Label;

static uint64_t hash_path(Path path)
{
    return hash_bytes(path.ranks, path.depth * sizeof *path.ranks);
}

static bool same_path(Path a, Path b)
{
    return a.depth == b.depth && memcmp(a.ranks, b.ranks, a.depth * sizeof *a.ranks) == 0;
}

TABLE_DEFINE(PathValues, path_values, Path, uint64_t, hash_path, same_path)

static bool is_part_of(const Event *event, const Event *chosen)
{
    return event == chosen || g_str_equal(event->common_name, chosen->common_name);
}

static const Event *choose_event(Recording *recording)
{
    const Header *header = recording_header(recording);
    const Event *chosen = NULL;
    for (uint32_t i = 0; i < header->events->len; i++) {
        if (tally_event(recording_tally(recording), i).samples == 0)
            continue;
        if (!chosen)
            chosen = header_event(header, i);
        else if (!is_part_of(header_event(header, i), chosen))
            diagnostics_add(recording_diagnostics(recording),
                            "folded stacks hold one event, so only %s was exported",
                            chosen->common_name);
    }
    return chosen;
}

/* By StackId. */
static uint64_t *sum_by_stack(const Profile *profile, const Event *event)
{
    uint64_t *values = g_new0(uint64_t, profile->stacks->len);
    const Header *header = recording_header(profile->recording);
    bool by_samples = attr_measures_cpu_time(&event->attr);
    for (uint32_t i = 0; i < profile->chunks->len; i++) {
        const SampleChunk *chunk = g_ptr_array_index(profile->chunks, i);
        for (uint32_t row = 0; row < chunk->count; row++) {
            if (is_part_of(header_event(header, chunk->event[row]), event))
                values[chunk->stack[row]] += by_samples ? 1 : chunk->period[row];
        }
    }
    return values;
}

static char *label_text(const Function *function, Arena *arena)
{
    bool has_name = function->inlined || (function->symbol && !function->symbol->unnamed);
    g_autofree char *name =
        has_name || !function->object
            ? g_strdup(function->name)
            : g_strdup_printf("%s (%s)", function->name, object_short_name(function->object));
    g_autofree char *text = printable(name);
    return arena_string(arena, g_strdelimit(text, ";", ':'));
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp(((const Label *)left)->text, ((const Label *)right)->text);
}

/* Gives the labels by rank, and fills in each function's rank. Equal text has one rank. */
static const Label *rank_labels(const FrameTable *frames, uint32_t *ranks, Arena *arena)
{
    uint32_t count = frame_table_function_count(frames);
    Label *labels = arena_new(arena, Label, count);
    for (FunctionId id = 0; id < count; id++)
        labels[id] = (Label){label_text(frame_table_function(frames, id), arena), id};
    qsort(labels, count, sizeof *labels, compare_labels);
    for (uint32_t i = 0; i < count; i++) {
        bool repeats = i > 0 && compare_labels(&labels[i - 1], &labels[i]) == 0;
        ranks[labels[i].function] = repeats ? ranks[labels[i - 1].function] : i;
    }
    return labels;
}

static void fold_stacks(const Profile *profile, const uint64_t *values, const uint32_t *ranks,
                        PathValues *paths, Arena *arena)
{
    g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (StackId id = 0; id < profile->stacks->len; id++) {
        if (values[id] == 0)
            continue;
        ProfileStack stack = profile_stack(profile, id);
        uint32_t depth = 0;
        for (uint32_t frame = stack.depth; frame-- > 0;) {
            Sites sites = frame_table_sites(profile->frames, stack.frames[frame]);
            if (depth + sites.count > scratch->len)
                g_array_set_size(scratch, 2 * (depth + sites.count));
            for (uint32_t site = sites.count; site-- > 0;)
                g_array_index(scratch, uint32_t, depth++) = ranks[sites.sites[site].function];
        }
        bool added;
        Path path = {&g_array_index(scratch, uint32_t, 0), depth};
        PathValuesSlot *slot = path_values_insert(paths, path, &added);
        if (added)
            slot->key.ranks = arena_copy(arena, path.ranks, depth * sizeof *path.ranks);
        slot->value += values[id];
    }
}

static int compare_lines(const void *left, const void *right)
{
    Path a = ((const Line *)left)->path;
    Path b = ((const Line *)right)->path;
    for (uint32_t i = 0; i < a.depth && i < b.depth; i++) {
        if (a.ranks[i] != b.ranks[i])
            return a.ranks[i] < b.ranks[i] ? -1 : 1;
    }
    return (a.depth > b.depth) - (a.depth < b.depth);
}

void folded_print(const Profile *profile, Output *output)
{
    const Event *event = choose_event(profile->recording);
    if (!event)
        return;
    g_auto(Arena) arena = {0};
    g_autofree uint64_t *values = sum_by_stack(profile, event);
    uint32_t *ranks = arena_new(&arena, uint32_t, frame_table_function_count(profile->frames));
    const Label *labels = rank_labels(profile->frames, ranks, &arena);
    g_auto(PathValues) paths = {0};
    fold_stacks(profile, values, ranks, &paths, &arena);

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
