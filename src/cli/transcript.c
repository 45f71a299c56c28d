#include "cli/transcript.h"

#include "base/error.h"
#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_PRINTED = 64 * 1024,
};

bool transcript_open(Transcript *transcript, GError **error)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "sonde-output-XXXXXX", NULL);
    transcript->fd = g_mkstemp_full(path, O_WRONLY | O_APPEND | O_CLOEXEC, 0600);
    if (transcript->fd < 0)
        return error_set(error,
                         "cannot keep the command's output in %s: %s; set TMPDIR, or use --stdio",
                         g_get_tmp_dir(), g_strerror(errno));
    transcript->path = g_steal_pointer(&path);
    return true;
}

void transcript_close(Transcript *transcript)
{
    g_autofree char *path = g_steal_pointer(&transcript->path);
    if (!path)
        return;
    struct stat status;
    g_autofree char *text = NULL;
    size_t size = 0;
    if (fstat(transcript->fd, &status) == 0 && status.st_size <= LONGEST_PRINTED &&
        g_file_get_contents(path, &text, &size, NULL) && fwrite(text, 1, size, stderr) == size)
        unlink(path);
    else
        terminal_say("the program's output is in %s", path);
    close(transcript->fd);
}
