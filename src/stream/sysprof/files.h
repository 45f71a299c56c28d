/* The files that a capture's processes mapped, and whether those on this machine are the same.
 *
 * A build id settles that. Without one, a file must have the recorded inode and be no newer than
 * its mapping. Without an inode either, it must be no newer, and nothing may show that the process
 * ran on another machine or in a container. */
#pragma once

#include "stream/sysprof/capture.h"

typedef struct CaptureFiles CaptureFiles;

CaptureFiles *capture_files_new(const Capture *capture, const Header *header);
void capture_files_free(CaptureFiles *files);

/* Gives the map an identity that no file has, if the one at its path is not to be believed.
 * Returns whether that file is known to be the one that Sysprof saw. */
bool capture_files_judge(CaptureFiles *files, const CaptureFrame *frame, MapRecord *map);
