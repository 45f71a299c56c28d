/* `record --io`: the time, bytes and calls of I/O, by stack, file, descriptor and size. */
#pragma once

#include "record/collection.h"

Listener *io_listener_new(void);
