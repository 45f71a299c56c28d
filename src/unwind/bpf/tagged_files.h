/* The CFI of the files that the BPF program has met, by their tags. A file is reached through the
 * process that maps it, and is used only if the program gives it the same tag. */
#pragma once

#include "object/unwind_table.h"
#include "unwind/bpf/program.h"

typedef struct TaggedFiles TaggedFiles;

/* The program must outlive it. */
TaggedFiles *tagged_files_new(const Program *program);
void tagged_files_free(TaggedFiles *files);

/* The tag of the file in the miss's mapping, or TAG_NONE. */
uint64_t tagged_files_tag(const TaggedFiles *files, const Miss *miss);

/* False if the file is out of reach for now, as when the process has gone. Otherwise `table` lasts
 * until the next call, and is NULL if the file will never be of use. */
bool tagged_files_find(TaggedFiles *files, const Miss *miss, UnwindTable **table);

/* Gives back their memory and descriptors. They are opened again as needed. */
void tagged_files_close(TaggedFiles *files);
