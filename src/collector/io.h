/* What the files that follow I/O share. A call is announced before it is made, so that one which
 * never returns still shows. All of this keeps errno. */
#pragma once

#include "collector/collector.h"
#include "core/io_message.h"

#pragma GCC visibility push(hidden)

/* `start` stays 0 if the call is not recorded. */
IoMessage io_begin(IoOperation operation, int fd);
void io_end(IoMessage *call, int64_t bytes);
/* For a call that gave `fd` a new meaning, or failed to. `path` is what it was asked for. */
void io_end_opening(IoMessage *call, int fd, const char *path);

/* The descriptor is about to be closed. */
void io_forget(int fd);

/* Routes the reads and writes of every FILE through the above. False if it cannot. */
bool io_follow_stdio(void);

#pragma GCC visibility pop
