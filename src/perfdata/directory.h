/* The directory format. `data` is an ordinary file, and each `data.N` beside it holds one ring's
 * bare records. There are no rounds, so the files are read side by side, earliest record first. */
#pragma once

#include "perfdata/splitter.h"

typedef struct Directory Directory;

/* `first` gives the records of `data`, and must outlive the directory. */
Directory *directory_open(const char *path, Splitter *first, const Header *header, GError **error);
void directory_free(Directory *directory);

/* As `splitter_next`. A file that is cut or damaged ends alone, and the last result says so. */
SplitResult directory_next(Directory *directory, RawRecord *record);

/* That of the file which gave the last record. */
Splitter *directory_last_splitter(const Directory *directory);

/* Of the `data.N` files together. */
uint64_t directory_size(const Directory *directory);
uint64_t directory_position(const Directory *directory);
