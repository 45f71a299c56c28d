/* A capture's processes and threads.
 *
 * Its frames do not tell a thread from a process, nor an exec from a change of name, and those
 * that describe running processes carry the time when Sysprof got round to them. */
#pragma once

#include "stream/sysprof/capture.h"

typedef struct CaptureTasks CaptureTasks;

/* Notes execs and exits in the frames, and sorts them, with what describes running processes
 * at the start. */
CaptureTasks *capture_tasks_new(Capture *capture, const Event *event);
void capture_tasks_free(CaptureTasks *tasks);

/* Appends the records for a process, fork or exit frame. False if it is damaged. */
bool capture_tasks_encode(CaptureTasks *tasks, const CaptureFrame *frame, GByteArray *out);

/* Announces the thread, if it is new. */
void capture_tasks_meet(CaptureTasks *tasks, const CaptureFrame *frame, int32_t tid,
                        GByteArray *out);

/* True once for each program that the process runs. */
bool capture_tasks_claim_program(CaptureTasks *tasks, int32_t pid);
