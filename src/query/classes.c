#include "query/classes.h"

typedef struct {
    const Value *values;
    uint32_t count;
} Tuple;

static uint64_t tuple_hash(Tuple tuple)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < tuple.count; i++) {
        hash = hash_pair(hash, hash_string(tuple.values[i].text));
        hash = hash_pair(hash, (uintptr_t)tuple.values[i].identity);
    }
    return hash;
}

static bool tuple_same(Tuple first, Tuple second)
{
    for (uint32_t i = 0; i < MIN(first.count, second.count); i++) {
        if (first.values[i].identity != second.values[i].identity ||
            value_compare(&first.values[i], &second.values[i]) != 0)
            return false;
    }
    return true;
}

TABLE_DEFINE(TupleTable, tuple_table, Tuple, ClassId, tuple_hash, tuple_same)

struct Classes {
    Keys keys;
    GString *scratch[DIMENSION_COUNT]; /* By column. */
    TupleTable ids;
    GPtrArray *tuples; /* Of arrays of Value, by ClassId. */
    bool without_object;
    Arena arena;
};

Classes *classes_new(const Keys *keys, DimensionScope scope)
{
    Classes *classes = g_new0(Classes, 1);
    classes->tuples = g_ptr_array_new();
    for (uint32_t i = 0; i < keys->count; i++) {
        if (dimension_of(keys->ids[i])->scope != scope)
            continue;
        uint32_t column = classes->keys.count++;
        classes->keys.ids[column] = keys->ids[i];
        classes->scratch[column] = g_string_new(NULL);
    }
    return classes;
}

void classes_name_objects(Classes *classes)
{
    classes->without_object = true;
    for (uint32_t i = 0; i < classes->keys.count; i++)
        classes->without_object &= classes->keys.ids[i] != DIMENSION_OBJECT;
}

void classes_free(Classes *classes)
{
    for (uint32_t i = 0; i < classes->keys.count; i++)
        g_string_free(classes->scratch[i], TRUE);
    tuple_table_clear(&classes->ids);
    g_ptr_array_unref(classes->tuples);
    arena_clear(&classes->arena);
    g_free(classes);
}

ClassId classes_intern(Classes *classes, const Subject *subject)
{
    uint32_t count = classes->keys.count;
    Value values[DIMENSION_COUNT] = {0};
    for (uint32_t i = 0; i < count; i++)
        values[i] = dimension_describe(classes->keys.ids[i], subject, classes->scratch[i]);

    bool added;
    TupleTableSlot *slot = tuple_table_insert(&classes->ids, (Tuple){values, count}, &added);
    if (added) {
        Value *kept = arena_new(&classes->arena, Value, MAX(count, 1));
        for (uint32_t i = 0; i < count; i++) {
            kept[i] = values[i];
            if (values[i].text == classes->scratch[i]->str)
                kept[i].text = arena_string(&classes->arena, values[i].text);
        }
        slot->key.values = kept;
        slot->value = classes->tuples->len;
        g_ptr_array_add(classes->tuples, kept);
    }
    return slot->value;
}

ClassId *classes_intern_places(Classes *classes, const Catalog *catalog)
{
    ClassId *ids = g_new(ClassId, catalog->place_count);
    for (PlaceId id = 0; id < catalog->place_count; id++)
        ids[id] =
            classes_intern(classes, &(Subject){catalog->profile, .place = &catalog->places[id],
                                               .without_object = classes->without_object});
    return ids;
}

uint32_t classes_count(const Classes *classes)
{
    return classes->tuples->len;
}

const Value *classes_value(const Classes *classes, ClassId id, DimensionId dimension)
{
    const Value *values = g_ptr_array_index(classes->tuples, id);
    uint32_t column = 0;
    while (column + 1 < classes->keys.count && classes->keys.ids[column] != dimension)
        column++;
    return &values[column];
}

int classes_compare(const Classes *classes, ClassId first, ClassId second)
{
    for (uint32_t i = 0; i < classes->keys.count; i++) {
        DimensionId dimension = classes->keys.ids[i];
        int order = value_compare(classes_value(classes, first, dimension),
                                  classes_value(classes, second, dimension));
        if (order)
            return order;
    }
    return (first > second) - (first < second);
}
