/* Reaching the files that a process writes about its code, and deciding whether to believe them. */
#pragma once

#include "object/object.h"

#include <sys/stat.h>

/* A process's view of the file system. Descriptors keep it in reach after a container has gone. */
typedef struct {
    int root;
    int tmp;
    int32_t inner_pid; /* As the process knows itself. */
    uid_t user;        /* 0 when unknown. */
    int64_t start_ns;  /* On the wall clock; 0 when unknown. */
} JitHome;

/* Unless the process is `live` and still there, the view is that of the recorded machine's root. */
void jit_home_open(JitHome *home, int32_t pid, const ObjectStoreOptions *options);
void jit_home_close(JitHome *home);

/* The folder that holds `path`, reached through no symbolic link; else -1. */
int jit_home_folder(const JitHome *home, const char *path);

/* Opens `path`, which is in `folder`. -1 if it is missing, or, with a notice, refused. */
int jit_home_file(const JitHome *home, int folder, const char *path,
                  const ObjectStoreOptions *options, struct stat *status);

/* Whether the mapped file is there, and is not ELF. */
bool jit_is_raw_code(const char *path, const FileId *file);
