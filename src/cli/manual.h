/* Man pages and shell completions, made from the commands' tables when sonde is built. The parts
 * that no table gives are the files in templates/. */
#pragma once

#include "cli/command.h"

/* The whole page of one command, in roff. `name` is the page's, such as "sonde-record". */
void man_page_write(GString *text, const Command *command, const char *name);

/* Each of these adds one command's share of what a template has in place of a marker. */
typedef void CommandWriter(GString *text, const Command *command);

CommandWriter man_page_list;
CommandWriter completion_bash_name;
CommandWriter completion_bash_options;
CommandWriter completion_zsh_name;
CommandWriter completion_zsh_options;
CommandWriter completion_fish_name;
CommandWriter completion_fish_options;

/* "sonde-timechart-record" for "timechart record". Free it with g_free. */
char *man_page_name(const Command *command);
