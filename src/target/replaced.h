/* Finds out when perf's recording points to a file that is not the one that ran.
 *
 * perf reads build ids when the recording ends, from whatever is at each path by then. The map
 * record's inode and time can show that this was another file. */
#pragma once

#include "object/object.h"
#include "perfdata/record.h"

/* `key` has the id from the header's table, if any. If the file at its path did not run, or an
 * archive says so, the key is changed to match no file. */
void replaced_check(const Header *header, const Search *search, const Record *map, ObjectKey *key);
