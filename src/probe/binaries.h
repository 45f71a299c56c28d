/* The binaries of one command, each opened once, and which of them a probe is meant for. */
#pragma once

#include "probe/binary.h"
#include "probe/request.h"

/* What the user named. With neither, it is the kernel and its loaded modules. */
typedef struct {
    const char *program; /* A path, or a name on PATH. */
    const char *module;  /* A name or a path. */
} BinaryName;

typedef struct Binaries Binaries;

/* `search` must outlive the result. */
Binaries *binaries_new(const Search *search);
void binaries_free(Binaries *binaries);

/* It lasts as long as `binaries`. */
Binary *binaries_get(Binaries *binaries, BinaryName name, GError **error);

typedef bool BinaryVisitor(Binary *binary, void *data, GError **error);

/* Visits the named binary. Where that is the kernel, loaded modules that have the function of
 * `place` are visited too, if the kernel lacks it or it is a glob. */
bool binaries_visit(Binaries *binaries, BinaryName name, const ProbePlace *place,
                    BinaryVisitor *visit, void *data, GError **error);

/* The sorted, distinct names of the functions that pass `filter` (see probe/filter.h). SDT markers
 * are among them if the filter has "sdt_" in it. */
GPtrArray *binaries_list_functions(Binaries *binaries, BinaryName name, const char *filter,
                                   bool demangled, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binaries, binaries_free)
