/* Whole folders. */
#pragma once

/* Removes the folder and all that is in it, as far as it can. Links are not followed. */
void folder_remove(const char *path);
