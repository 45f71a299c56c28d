/* perf's --control: lines that tell the recorder what to do, each answered with "ack". */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int fd; /* -1 when there are no more commands. */
    int ack_fd;
    GString *pending;
} Control;

typedef enum {
    CONTROL_NOTHING,
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_STOP,
    CONTROL_OTHER, /* It needs only its answer. */
} ControlVerb;

/* `address` is fifo:COMMANDS[,ACKS] or fd:N[,M]. NULL gives a control that stays silent. */
bool control_open(Control *control, const char *address, GError **error);
void control_clear(Control *control);

/* The next command, without waiting. `event` is the name that it is limited to, to be freed, or
 * NULL. */
ControlVerb control_take(Control *control, char **event);
void control_acknowledge(const Control *control);
