#include "cli/output_file.h"

#include <unistd.h>

bool output_file_open(OutputFile *file, const char *path, GError **error)
{
    /* `destination_open` would refuse a terminal, as it must for a recording. */
    if (g_str_equal(path, "-")) {
        file->destination = (Destination){dup(STDOUT_FILENO), .is_pipe = true, "standard output"};
        /* By this descriptor, it knows a reader's leaving from a failure. */
        output_init(&file->output, STDOUT_FILENO, file->destination.name);
        return true;
    }
    bool opened = destination_open(&file->destination, path, error);
    output_init(&file->output, file->destination.fd, file->destination.name);
    return opened;
}

bool output_file_finish(OutputFile *file, mode_t mode, GError **error)
{
    return output_flush(&file->output, error) &&
           destination_replace(&file->destination, mode, error);
}

void output_file_clear(OutputFile *file)
{
    output_clear(&file->output);
    destination_clear(&file->destination);
}
