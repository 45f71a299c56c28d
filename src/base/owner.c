#include "base/owner.h"

#include "base/error.h"

#include <errno.h>
#include <unistd.h>

bool owner_check(const struct stat *status, const char *path, GError **error)
{
    if (status->st_uid == 0 || status->st_uid == geteuid())
        return true;
    return error_set_code(error, EPERM,
                          "%s belongs to user %u, not to you or root; add --force if you trust it",
                          path, status->st_uid);
}
