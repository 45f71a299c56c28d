/* Subjects that agree in some dimensions are one class. Classes have dense numbers, so that work
 * done once a frame indexes arrays and compares no names. */
#pragma once

#include "query/keys.h"

/* Dense, from 0. */
typedef uint32_t ClassId;

typedef struct Classes Classes;

/* Of `keys`, only those of this scope count. */
Classes *classes_new(const Keys *keys, DimensionScope scope);
void classes_free(Classes *classes);

/* Unless the object is a key, an unnamed function's text will say which it is in. */
void classes_name_objects(Classes *classes);

ClassId classes_intern(Classes *classes, const Subject *subject);

/* The class of every place, by PlaceId. Free it with g_free. */
ClassId *classes_intern_places(Classes *classes, const Catalog *catalog);

uint32_t classes_count(const Classes *classes);

/* `dimension` is one of those that count. The value lasts as long as the classes. */
const Value *classes_value(const Classes *classes, ClassId id, DimensionId dimension);

/* By each value in turn, and then by number: 0 only for the same class. */
int classes_compare(const Classes *classes, ClassId first, ClassId second);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Classes, classes_free)
