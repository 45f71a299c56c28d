#include "query/matching.h"

#include "base/table.h"
#include "object/demangle.h"
#include "query/selection.h"

enum {
    COMM_LENGTH = 15,
    STRING_BLOCK_SIZE = 4096,
    RUST_HASH_DIGITS = 16,
    /* An object is taken for stripped if more than one place in this many has no name. */
    STRIPPED_ONE_IN = 4,
};

/* A component, or an object of the recording in hand that is yet to be given one. */
typedef struct Known {
    Component component;
    const char *name;
    const char *stem;
    bool is_program;       /* A thread was named after it. */
    GHashTable *functions; /* A set of plain names. */
    struct Known *match;   /* Of an object: its component. Of a component: its object, if any. */
} Known;

struct Matcher {
    GStringChunk *strings;
    GPtrArray *components; /* Of Known. */
    uint64_t unknown_builds;
    /* Of the recording in hand. */
    GHashTable *objects_by_name; /* Of Known. */
    GHashTable *plain_names;     /* By Function. */
};

/* 0 for no likeness. */
typedef double Likeness(const Known *object, const Known *component);

static bool cut_ending(char *name, const char *ending)
{
    bool has_it = g_str_has_suffix(name, ending) && strlen(name) > strlen(ending);
    if (has_it)
        name[strlen(name) - strlen(ending)] = '\0';
    return has_it;
}

/* Go's names have dots of their own, as in main.part and main.init.0, which must stay. */
static bool cut_clone_suffix(char *name)
{
    static const char *const numbered[] = {".constprop",  ".isra",  ".part",   ".cold",
                                           ".lto_priv",   ".clone", ".__uniq", ".specialized",
                                           ".localalias", ".llvm"};
    char *dot = strrchr(name, '.');
    if (!dot || dot == name || !dot[1] || dot[1 + strspn(dot + 1, G_CSET_DIGITS)])
        return cut_ending(name, ".cold") || cut_ending(name, ".localalias");
    *dot = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
        if (cut_ending(name, numbered[i]))
            return true;
    }
    if (strchr(name, '.'))
        *dot = '.';
    return false;
}

char *plain_function_name(const char *symbol)
{
    g_autofree char *bare = g_strdup(symbol);
    while (cut_clone_suffix(bare))
        continue;
    char *name = demangle(bare);
    if (!name)
        name = g_steal_pointer(&bare);
    char *hash = g_strrstr(name, "::h");
    const char *digits = hash ? hash + strlen("::h") : "";
    if (hash && strlen(digits) == RUST_HASH_DIGITS && !digits[strspn(digits, "0123456789abcdef")])
        *hash = '\0';
    return name;
}

/* libz.so.1.3 and libz-1.2.so are both libz. */
static const char *stem_of(Matcher *matcher, const char *name)
{
    const char *end = strstr(name, ".so");
    g_autofree char *stem = g_strndup(name, end ? (size_t)(end - name) : strlen(name));
    char *dash = strrchr(stem, '-');
    if (dash && !dash[1 + strspn(dash + 1, G_CSET_DIGITS ".")])
        *dash = '\0';
    return g_string_chunk_insert_const(matcher->strings, stem);
}

static Known *known_new(Matcher *matcher, const char *name)
{
    Known *known = g_new0(Known, 1);
    known->name = g_string_chunk_insert_const(matcher->strings, name);
    known->stem = stem_of(matcher, name);
    known->functions = g_hash_table_new(NULL, NULL);
    return known;
}

static void known_free(void *data)
{
    Known *known = data;
    g_hash_table_unref(known->functions);
    g_free(known);
}

Matcher *matcher_new(void)
{
    Matcher *matcher = g_new0(Matcher, 1);
    matcher->strings = g_string_chunk_new(STRING_BLOCK_SIZE);
    matcher->components = g_ptr_array_new_with_free_func(known_free);
    matcher->objects_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, known_free);
    matcher->plain_names = g_hash_table_new(NULL, NULL);
    return matcher;
}

void matcher_free(Matcher *matcher)
{
    g_hash_table_unref(matcher->plain_names);
    g_hash_table_unref(matcher->objects_by_name);
    g_ptr_array_unref(matcher->components);
    g_string_chunk_free(matcher->strings);
    g_free(matcher);
}

/* 0 when unknown. */
static uint64_t build_of(Object *object)
{
    if (!object)
        return 0;
    const BuildId *id = object_build_id(object);
    return id->size ? hash_bytes(id->bytes, id->size) : object_fingerprint(object);
}

static void note_build(Component *component, uint64_t build)
{
    component->has_many_builds |= component->build && component->build != build;
    component->build = build;
}

static void add_function(Matcher *matcher, Known *object, const Function *function)
{
    g_autofree char *plain =
        plain_function_name(function->symbol ? function->symbol->name : function->name);
    char *name = g_string_chunk_insert_const(matcher->strings, plain);
    g_hash_table_insert(matcher->plain_names, (void *)function, name);
    if (!function->inlined && !function_is_unnamed(function) && !g_str_has_suffix(name, "@plt"))
        g_hash_table_add(object->functions, name);
}

static bool names_a_thread(const Profile *profile, const char *name)
{
    for (TaskId id = 0; id < profile->tasks->len; id++) {
        if (strncmp(profile_task(profile, id)->comm, name, COMM_LENGTH) == 0)
            return true;
    }
    return false;
}

/* Of Known, in the order of their first places. */
static GPtrArray *list_objects(Matcher *matcher, const Catalog *catalog, Side side)
{
    GPtrArray *objects = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (PlaceId id = 0; id < catalog->place_count; id++) {
        const Function *function = catalog->places[id].function;
        Known *object =
            g_hash_table_lookup(matcher->objects_by_name, function_object_name(function));
        if (!object) {
            object = known_new(matcher, function_object_name(function));
            g_hash_table_insert(matcher->objects_by_name, (void *)object->name, object);
            g_ptr_array_add(objects, object);
            object->is_program = names_a_thread(catalog->profile, object->name);
        }
        if (g_hash_table_add(seen, function->object)) {
            uint64_t build = build_of(function->object);
            note_build(&object->component, build ? build : ++matcher->unknown_builds);
        }
        if (!g_hash_table_contains(matcher->plain_names, function))
            add_function(matcher, object, function);
        object->component.places[side] += !function->inlined;
        object->component.unnamed_places[side] += function_is_unnamed(function);
    }
    return objects;
}

static double same_name(const Known *object, const Known *component)
{
    return object->name == component->name || object->name == component->component.names[SIDE_NEW];
}

static double same_build(const Known *object, const Known *component)
{
    return object->component.build == component->component.build;
}

static double same_stem(const Known *object, const Known *component)
{
    return object->stem == component->stem;
}

static double shared_functions(const Known *object, const Known *component)
{
    guint shared = 0;
    GHashTableIter names;
    g_hash_table_iter_init(&names, object->functions);
    for (void *name; g_hash_table_iter_next(&names, &name, NULL);)
        shared += g_hash_table_contains(component->functions, name);
    guint own = g_hash_table_size(object->functions);
    guint other = g_hash_table_size(component->functions);
    return 2 * shared > MIN(own, other) ? (double)shared / (own + other - shared) : 0;
}

static double both_programs(const Known *object, const Known *component)
{
    return object->is_program && component->is_program;
}

/* NULL if there is none, or a tie. Either `known` or the candidates are components. */
static Known *likest(const Known *known, const GPtrArray *candidates, Likeness *likeness)
{
    Known *best = NULL;
    double most = 0;
    for (guint i = 0; i < candidates->len; i++) {
        Known *candidate = g_ptr_array_index(candidates, i);
        if (candidate->match)
            continue;
        double score = MAX(likeness(known, candidate), likeness(candidate, known));
        if (score >= most)
            best = score > most ? candidate : NULL;
        most = MAX(most, score);
    }
    return best;
}

static void pair_objects(const GPtrArray *objects, const GPtrArray *components, Likeness *likeness)
{
    for (guint i = 0; i < objects->len; i++) {
        Known *object = g_ptr_array_index(objects, i);
        Known *component = object->match ? NULL : likest(object, components, likeness);
        if (component && likest(component, objects, likeness) == object) {
            object->match = component;
            component->match = object;
        }
    }
}

static void absorb(Matcher *matcher, Known *object, Side side)
{
    if (!object->match) {
        object->match = known_new(matcher, object->name);
        g_ptr_array_add(matcher->components, object->match);
    }
    object->match->match = NULL;
    object->match->is_program |= object->is_program;
    Component *component = &object->match->component;
    if (!component->names[side])
        component->names[side] = object->name;
    note_build(component, object->component.build);
    component->has_many_builds |= object->component.has_many_builds;
    component->places[side] += object->component.places[side];
    component->unnamed_places[side] += object->component.unnamed_places[side];
    GHashTableIter names;
    g_hash_table_iter_init(&names, object->functions);
    for (void *name; g_hash_table_iter_next(&names, &name, NULL);)
        g_hash_table_add(object->match->functions, name);
}

void matcher_meet(Matcher *matcher, const Catalog *catalog, Side side)
{
    static Likeness *const surest_first[] = {same_name, same_build, same_stem, shared_functions,
                                             both_programs};
    g_hash_table_remove_all(matcher->objects_by_name);
    g_hash_table_remove_all(matcher->plain_names);
    g_autoptr(GPtrArray) objects = list_objects(matcher, catalog, side);
    for (size_t i = 0; i < G_N_ELEMENTS(surest_first); i++)
        pair_objects(objects, matcher->components, surest_first[i]);
    for (guint i = 0; i < objects->len; i++)
        absorb(matcher, g_ptr_array_index(objects, i), side);
}

const Component *matcher_component(const Matcher *matcher, const Function *function)
{
    return matcher_component_named(matcher, function_object_name(function));
}

const Component *matcher_component_named(const Matcher *matcher, const char *name)
{
    const Known *object = g_hash_table_lookup(matcher->objects_by_name, name);
    if (object)
        return &object->match->component;
    GHashTableIter objects;
    g_hash_table_iter_init(&objects, matcher->objects_by_name);
    for (void *each;
         strlen(name) == COMM_LENGTH && g_hash_table_iter_next(&objects, NULL, &each);) {
        object = each;
        if (g_str_has_prefix(object->name, name))
            return &object->match->component;
    }
    return NULL;
}

const char *matcher_function_name(const Matcher *matcher, const Function *function)
{
    return g_hash_table_lookup(matcher->plain_names, function);
}

Lens matcher_lens(const Matcher *matcher, const Catalog *catalog, Lens lens)
{
    if (!lens.focus)
        return lens;
    g_autofree Function *functions = g_new(Function, catalog->place_count);
    g_autofree Place *places = g_memdup2(catalog->places, catalog->place_count * sizeof(Place));
    for (PlaceId id = 0; id < catalog->place_count; id++) {
        functions[id] = *places[id].function;
        functions[id].name = matcher_function_name(matcher, places[id].function);
        places[id].function = &functions[id];
    }
    Catalog plain = *catalog;
    plain.places = places;
    g_autofree bool *passes = places_passing(&plain, lens.focus);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (PlaceId id = 0; id < catalog->place_count; id++) {
        const char *name = catalog->places[id].function->name;
        if (passes[id] && !g_str_equal(name, functions[id].name) &&
            g_hash_table_add(seen, (void *)name))
            lens_widen(&lens.focus, lens_test(DIMENSION_FUNCTION, name, false));
    }
    return lens;
}

static bool is_stripped(const Component *component, Side side)
{
    return component->unnamed_places[side] * STRIPPED_ONE_IN > component->places[side];
}

bool component_is_stripped_on_one_side(const Component *component)
{
    return component->names[SIDE_OLD] && component->names[SIDE_NEW] &&
           is_stripped(component, SIDE_OLD) != is_stripped(component, SIDE_NEW);
}
