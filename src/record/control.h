/* perf's --control: lines that tell the recorder what to do, each answered with "ack". */
#pragma once

#include "base/diagnostics.h"

#include <stdbool.h>

typedef struct {
    int fd; /* -1 when there are no more commands. */
    int ack_fd;
    bool is_open;
    bool has_complained;
} Control;

/* `address` is fifo:COMMANDS[,ACKS] or fd:N[,M]. NULL gives a control that stays silent. */
bool control_open(Control *control, const char *address, GError **error);
void control_clear(Control *control);

/* `event` is the name that the command is limited to, or NULL. False if there is no such event. */
typedef bool ControlSwitch(void *data, bool enabled, const char *event);

/* Carries out the commands that have come, without waiting for more. The first that does nothing
 * gets a notice. False when told to stop. */
bool control_obey(Control *control, ControlSwitch *set_enabled, void *data,
                  Diagnostics *diagnostics);
