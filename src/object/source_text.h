/* The lines of a source file, however it was saved. */
#pragma once

#include "object/object.h"

typedef struct {
    /* From line 1. Tabs are expanded, and all else is untrusted. Empty if there is no text. */
    GPtrArray *lines;
    char *trouble; /* Why there is none, or why it may be the wrong text; else NULL. */
} SourceText;

/* `path` is as the object's debug information has it. */
SourceText *source_text_new(Object *object, const char *path);

/* The same without an object. `binary` may be NULL, and `name` is what a message calls it. */
SourceText *source_text_open(const Search *search, const ElfFile *binary, const char *name,
                             const char *path);
void source_text_free(SourceText *text);

/* NULL if there is no such line. */
static inline const char *source_text_line(const SourceText *text, uint32_t number)
{
    return number - 1 < text->lines->len ? text->lines->pdata[number - 1] : NULL;
}
