/* faults.h - The storm: which faults strike, whom and when. */
#pragma once

/* Sets sim.calm after plan.storm_ms. Every fault ends by itself. */
void faults_begin(void);
