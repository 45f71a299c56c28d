/* The page as a container: the viewer, an index in JSON, and named columns of numbers.
 * web/data/format.ts describes what they hold.
 *
 * The index and the columns are deflated and written in base64, so no name from a recording is
 * ever seen by the browser's HTML parser. */
#pragma once

#include "views/output.h"

#include <json.h>

typedef struct {
    json_object *index;
    GData *columns; /* Of GByteArray, by name. */
} Page;

void page_init(Page *page);
void page_clear(Page *page);

/* It is made on first use. The name is a literal. */
GByteArray *page_column(Page *page, const char *name);

/* In ULEB128. The viewer is exact up to 2^53. */
void column_add(GByteArray *column, uint64_t value);

void page_write(Page *page, Output *output);

/* These fill the index. Text is made printable, and NULL becomes empty. The last three return
 * what they add, which the parent owns. */
json_object *json_text(const char *text);
void json_set_text(json_object *object, const char *key, const char *text);
void json_set_integer(json_object *object, const char *key, int64_t number);
void json_set_real(json_object *object, const char *key, double number);
json_object *json_set_array(json_object *object, const char *key);
json_object *json_set_object(json_object *object, const char *key);
json_object *json_append_object(json_object *array);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)
