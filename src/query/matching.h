/* What is the same thing in the recordings of different builds. A matcher meets one recording at a
 * time and keeps only names, so each recording can be freed before the next is read.
 *
 * A function is known by its plain name within its component. A component is an object across
 * recordings: one of the same name, else of the same build, else of the same name but for a
 * version, else one that has gone and had mostly the same functions, else the program itself. */
#pragma once

#include "query/lens.h"
#include "query/verdict.h"

typedef struct {
    const char *names[SIDE_COUNT]; /* The first on each side, or NULL. Untrusted. */
    uint64_t build;                /* The last that was met. */
    bool has_many_builds;          /* Or unknown ones: its addresses cannot be compared. */
    uint64_t places[SIDE_COUNT];
    uint64_t unnamed_places[SIDE_COUNT];
} Component;

typedef struct Matcher Matcher;

Matcher *matcher_new(void);
void matcher_free(Matcher *matcher);

/* The four look-ups below are about the catalog that was met last, which must still be there.
 * Their answers last as long as the matcher. */
void matcher_meet(Matcher *matcher, const Catalog *catalog, Side side);

const Component *matcher_component(const Matcher *matcher, const Function *function);

/* The component with this short name, or whose name a thread got when it began; else NULL. */
const Component *matcher_component_named(const Matcher *matcher, const char *name);

/* Its plain name. Equal names are the same pointer. */
const char *matcher_function_name(const Matcher *matcher, const Function *function);

/* The same lens, but that a focus on a function takes in its clones. */
Lens matcher_lens(const Matcher *matcher, const Catalog *catalog, Lens lens);

/* Demangled, and without what a compiler adds to a clone or to make a name unique. Free it with
 * g_free. */
char *plain_function_name(const char *symbol);

/* Then a function that seems to be missing on a side may only have lost its name. */
bool component_is_stripped_on_one_side(const Component *component);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matcher, matcher_free)
