/* For the threads that must see a process or a file before it has gone. */
#pragma once

/* Asks that the calling thread get a CPU as soon as it wakes, in return for short turns on it. Its
 * share of the CPU stays the same. Linux before 6.12 takes no notice. */
void prompt_this_thread(void);
