/* A line of text that the user is typing, at the bottom of the screen. */
#pragma once

#include "views/tui/interface.h"

enum {
    PROMPT_HEIGHT = 2,
};

typedef struct Prompt Prompt;

Prompt *prompt_new(const Request *request, const char *text);
void prompt_free(Prompt *prompt);

/* True once the text has been accepted or given up. */
bool prompt_press(Prompt *prompt, Interface *interface, int key);

/* From line `y` down. Returns the column of the text cursor. */
int prompt_draw(const Prompt *prompt, const Console *console, int y);
