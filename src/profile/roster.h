/* The threads of one recording, with their last names, as a timeline comes to need them. */
#pragma once

#include "profile/timeline.h"

typedef struct Roster Roster;

/* It adds to the timeline's threads. */
Roster *roster_new(Timeline *timeline);
void roster_free(Roster *roster);

/* Learns from COMM and FORK records, and ignores the others. */
void roster_observe(Roster *roster, const Record *record);

/* Gives a name to a thread that no record has named. */
void roster_suggest_name(Roster *roster, int32_t tid, const char *name);

/* `pid` is -1 where the caller cannot tell. */
ThreadId roster_thread(Roster *roster, int32_t pid, int32_t tid);

/* Names the timeline's threads and the processes of its counters. */
void roster_finish(Roster *roster);
