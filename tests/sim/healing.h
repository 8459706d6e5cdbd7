/* healing.h - What a cluster must come to once faults have stopped. */
#pragma once

/* The first thing that is still wrong, or NULL. */
const char *healing_complaint(void);
