/* Settles which name a series may use, beside the files of earlier and of live runs. As safe as
 * series.h. */
#pragma once

#include "process/files/stem.h"

/* For the process that gives the name, before its first file. Moves an earlier run's files aside,
 * or with `goes_on` counts on from them. If their run is alive, takes another name instead. */
void claim_name_for_process(struct series *series, bool goes_on);
/* For a descendant, where that process may have been left out. It keeps its own name. */
void claim_name_for_run(const struct series *series);

/* `hprof run` adds up all that is there. So under it, this also moves aside earlier files with a
 * PID or a rank in their name. */
void claim_all_names(struct series *series);

/* For any process, before its first file, unless `is_settled`. */
void claim_settle(struct series *series);
