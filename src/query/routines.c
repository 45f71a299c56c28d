#include "query/routines.h"

#include "object/code.h"
#include "object/demangle.h"

typedef struct {
    Object *object;
    const Symbol *symbol;
    const char *inlined;
} RoutineKey;

/* Each recording has objects of its own. */
static bool same_code(Object *a, Object *b)
{
    if (a == b)
        return true;
    if (object_key(a)->kind != OBJECT_FILE ||
        !g_str_equal(object_key(a)->path, object_key(b)->path))
        return false;
    if (object_build_id(a)->size)
        return build_id_equal(object_build_id(a), object_build_id(b));
    return object_fingerprint(a) && object_fingerprint(a) == object_fingerprint(b);
}

static uint64_t hash_key(RoutineKey key)
{
    return hash_pair(key.symbol->offset, key.inlined ? hash_string(key.inlined) : 0);
}

static bool same_key(RoutineKey a, RoutineKey b)
{
    return a.symbol->offset == b.symbol->offset && g_strcmp0(a.inlined, b.inlined) == 0 &&
           same_code(a.object, b.object);
}

TABLE_DEFINE(RoutineTable, routine_table, RoutineKey, Routine *, hash_key, same_key)
TABLE_DEFINE(Owners, owners, const Symbol *, const Symbol *, hash_pointer, TABLE_SAME)
TABLE_DEFINE(Verdicts, verdicts, const char *, bool, hash_pointer, TABLE_SAME)

typedef struct {
    const char *pattern;
    GPtrArray *routines;
    RoutineTable known;
    Owners owners;         /* Of cold parts. */
    Verdicts verdicts;     /* By the address of a name. */
    GHashTable *functions; /* From an object to its symbols. */
} Finder;

static void routine_free(void *data)
{
    Routine *routine = data;
    for (uint32_t i = 0; i < METRICS_LIMIT; i++)
        g_clear_pointer(&routine->paths[i], g_array_unref);
    g_array_unref(routine->frames);
    g_free(routine->name);
    g_free(routine->inlined);
    g_free(routine);
}

static Finder finder_make(const char *pattern)
{
    return (Finder){pattern, g_ptr_array_new_with_free_func(routine_free),
                    .functions =
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
}

static GPtrArray *finder_finish(Finder *finder)
{
    routine_table_clear(&finder->known);
    owners_clear(&finder->owners);
    verdicts_clear(&finder->verdicts);
    g_hash_table_unref(finder->functions);
    return finder->routines;
}

static char *plain_name(const char *name)
{
    char *demangled = demangle(name);
    return demangled ? demangled : g_strdup(name);
}

/* A backslash may be an escape, as in --where, or part of a name, as PHP's is in --focus. */
static bool fits(const char *pattern, const char *name)
{
    bool found = glob_matches(pattern, name);
    if (found || !strchr(pattern, '\\'))
        return found;
    g_autoptr(GString) literal = g_string_new(pattern);
    g_string_replace(literal, "\\", "\\\\", 0);
    return glob_matches(literal->str, name);
}

static bool name_matches(const char *pattern, const char *name)
{
    static const char *const suffixes[] = {".cold", ".constprop", ".isra",
                                           ".part", ".lto_priv",  ".llvm"};
    g_autofree char *plain = plain_name(name);
    bool found = fits(pattern, name) || fits(pattern, plain);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes) && !found; i++) {
        char *suffix = strstr(plain, suffixes[i]);
        const char *rest = suffix ? suffix + strlen(suffixes[i]) : NULL;
        if (rest && (!*rest || *rest == '.')) {
            *suffix = '\0';
            found = fits(pattern, plain);
        }
    }
    return found;
}

/* `name` must outlast the finder. */
static bool is_wanted(Finder *finder, const char *name)
{
    if (!finder->pattern)
        return true;
    bool added;
    VerdictsSlot *slot = verdicts_insert(&finder->verdicts, name, &added);
    if (added)
        slot->value = name_matches(finder->pattern, name);
    return slot->value;
}

static const GPtrArray *functions_of(Finder *finder, Object *object)
{
    if (!g_hash_table_contains(finder->functions, object))
        g_hash_table_insert(finder->functions, object, object_list_functions(object));
    return g_hash_table_lookup(finder->functions, object);
}

static const Symbol *owner_of(Finder *finder, Object *object, const Symbol *symbol)
{
    if (!code_is_cold_part(symbol))
        return symbol;
    bool added;
    OwnersSlot *slot = owners_insert(&finder->owners, symbol, &added);
    if (added)
        slot->value = code_owner_of_part(object, functions_of(finder, object), symbol);
    return slot->value ? slot->value : symbol;
}

static Routine *intern_routine(Finder *finder, RoutineKey key)
{
    key.symbol = owner_of(finder, key.object, key.symbol);
    bool added;
    RoutineTableSlot *slot = routine_table_insert(&finder->known, key, &added);
    if (added) {
        slot->value = g_new(Routine, 1);
        *slot->value = (Routine){key.object, key.symbol, plain_name(key.symbol->name),
                                 key.inlined ? plain_name(key.inlined) : NULL,
                                 g_array_new(FALSE, FALSE, sizeof(FrameId))};
        g_ptr_array_add(finder->routines, slot->value);
    }
    return slot->value;
}

/* That of the outermost function at the frame that is wanted, or NULL. */
static Routine *routine_at(Finder *finder, FrameTable *table, FrameId frame)
{
    Sites sites = frame_table_sites(table, frame);
    const Function *real = frame_table_function(table, sites.sites[sites.count - 1].function);
    for (uint32_t level = sites.count; real->symbol && level-- > 0;) {
        const Function *function = frame_table_function(table, sites.sites[level].function);
        const char *inlined = function->inlined ? function->name : NULL;
        if (is_wanted(finder, inlined ? inlined : real->symbol->name))
            return intern_routine(finder, (RoutineKey){real->object, real->symbol, inlined});
    }
    return NULL;
}

static void add_path(Routine *routine, uint32_t selection, uint32_t index, Cost cost)
{
    if (!routine->paths[selection])
        routine->paths[selection] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    GArray *paths = routine->paths[selection];
    if (paths->len && g_array_index(paths, uint32_t, paths->len - 1) == index)
        return;
    g_array_append_val(paths, index);
    cost_add(&routine->total[selection], cost);
}

static void add_paths(const Selection *selection, uint32_t number, Routine *const *by_frame)
{
    const Place *places = selection->catalog->places;
    for (uint32_t i = 0; i < selection->path_count; i++) {
        const Path *path = &selection->paths[i];
        Routine *sampled = by_frame[places[path->self].frame];
        if (sampled)
            cost_add(&sampled->self[number], path->cost);
        for (uint32_t level = 0; level < path->length; level++) {
            Routine *routine = by_frame[places[path->places[level]].frame];
            if (routine)
                add_path(routine, number, i, path->cost);
        }
    }
}

static void gather(Finder *finder, const Selections *selections)
{
    if (selections->count == 0)
        return;
    FrameTable *table = selections->selections[0]->catalog->profile->frames;
    uint32_t frame_count = frame_table_count(table);
    g_autofree Routine **by_frame = g_new0(Routine *, frame_count + 1);
    for (FrameId frame = 0; frame < frame_count; frame++) {
        by_frame[frame] = routine_at(finder, table, frame);
        if (by_frame[frame])
            g_array_append_val(by_frame[frame]->frames, frame);
    }
    for (uint32_t i = 0; i < selections->count; i++)
        add_paths(selections->selections[i], i, by_frame);
}

void routines_select(Selections *selections, const Catalog *catalog, const Lens *lens,
                     const Measures *measures)
{
    Query query = {.order = PATH_FROM_ROOT, .lens = *lens, .every_place = true};
    selections_init(selections, catalog, &query, measures);
}

static int compare_routines(const void *left, const void *right)
{
    const Routine *a = *(Routine *const *)left;
    const Routine *b = *(Routine *const *)right;
    int order = cost_compare(a->self[0], b->self[0]);
    order = order ? order : cost_compare(a->total[0], b->total[0]);
    return order ? order : strcmp(a->name, b->name);
}

GPtrArray *routines_sampled(const Selections *selections, const char *pattern)
{
    Finder finder = finder_make(pattern);
    gather(&finder, selections);
    GPtrArray *routines = finder_finish(&finder);
    for (guint i = routines->len; i-- > 0;) {
        const Routine *routine = routines->pdata[i];
        bool is_selected = false;
        for (uint32_t selection = 0; selection < selections->count; selection++)
            is_selected |= routine->total[selection].samples > 0;
        if (!is_selected)
            g_ptr_array_remove_index_fast(routines, i);
    }
    g_ptr_array_sort(routines, compare_routines);
    return routines;
}

static void find_inlined(Finder *finder, Object *object, const Symbol *symbol)
{
    for (uint64_t offset = symbol->offset; offset - symbol->offset < symbol->size; offset++) {
        const SourceLevel *levels;
        for (size_t level = object_find_source(object, offset, false, &levels); level-- > 0;) {
            const char *name = levels[level].inlined_name;
            if (name && is_wanted(finder, name)) {
                intern_routine(finder, (RoutineKey){object, symbol, name});
                break;
            }
        }
    }
}

GPtrArray *routines_in_object(Object *object, const char *pattern)
{
    Finder finder = finder_make(pattern);
    const GPtrArray *symbols = functions_of(&finder, object);
    for (guint i = 0; i < symbols->len; i++) {
        const Symbol *symbol = symbols->pdata[i];
        if (is_wanted(&finder, symbol->name))
            intern_routine(&finder, (RoutineKey){object, symbol});
    }
    /* This reads all of the debug information, so it is the last resort. */
    bool has_real = finder.routines->len > 0;
    for (guint i = 0; i < symbols->len && !has_real; i++)
        find_inlined(&finder, object, symbols->pdata[i]);
    return finder_finish(&finder);
}

GPtrArray *routines_of_symbol(const Selections *selections, Object *object, const Symbol *symbol)
{
    Finder finder = finder_make(NULL);
    finder.pattern = intern_routine(&finder, (RoutineKey){object, symbol})->name;
    gather(&finder, selections);
    g_ptr_array_set_size(finder.routines, 1);
    return finder_finish(&finder);
}

char *routine_title(const Routine *routine)
{
    return routine->inlined ? g_strconcat(routine->inlined, ", inlined in ", routine->name, NULL)
                            : g_strdup(routine->name);
}
