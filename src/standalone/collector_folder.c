#include "record/collector_folder.h"

#include "standalone/carried.h"

char *collector_folder_find(GError **error)
{
    return collector_copy(carried_collectors, error);
}
